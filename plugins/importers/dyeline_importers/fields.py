"""The ways in which exports spell a value, a time and a count."""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

from dyeline import Usage

_decode = json.JSONDecoder(parse_constant=str).raw_decode
_EPOCH = datetime(1970, 1, 1)
_YEAR_5000 = 1e11
_COUNTS = {
    "input_tokens": "output_tokens",
    "prompt_tokens": "completion_tokens",
    "input": "output",
    "promptTokens": "completionTokens",
    "inputTokens": "outputTokens",
}


def first(record: Mapping[str, Any], *keys: str) -> Any:
    """The value of the first of the keys that has one."""
    for key in keys:
        if key in record and record[key] is not None:
            return record[key]
    return None


def decoded(value: Any) -> Any:
    """Text that holds a JSON object, array or string as that value, however often it was encoded."""
    while type(value) is str and value[:1] in ("{", "[", '"'):
        try:
            inner, end = _decode(value)
        except (ValueError, RecursionError):
            break
        if end < len(value) and value[end:].strip():
            break
        value = inner
    return value


def table(value: Any) -> dict[str, Any]:
    if type(value) is str:
        value = decoded(value)
    return value if type(value) is dict else {}


def moment(value: Any) -> float | None:
    """Seconds since 1970. A number's unit is told by its size, and a time with no zone is in UTC."""
    if not value:
        return None
    if type(value) is list:  # JavaScript's [seconds, nanoseconds]
        return float(value[0] + value[1] / 1e9)
    if type(value) is str and ":" in value:
        return _written_time(value)
    try:
        number = float(value)
    except ValueError:
        return _written_time(value)
    for unit in (1, 1e3, 1e6, 1e9):
        if 0 < number / unit < _YEAR_5000:
            return number / unit
    return None


def _written_time(text: str) -> float | None:
    text = text.strip().upper().removesuffix(" UTC").replace("/", "-")
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        try:
            time = parse(text)
        except ValueError:
            continue
        return time.timestamp() if time.tzinfo else (time - _EPOCH).total_seconds()
    return None


def counted(sent: Any, received: Any) -> Usage | None:
    if sent or received:
        with suppress(ValueError, TypeError):
            return Usage(int(sent or 0), int(received or 0))
    return None


def usage_in(*places: Any) -> Usage | None:
    for place in map(table, filter(None, places)):
        for sent, received in _COUNTS.items():
            if sent in place and (usage := counted(place[sent], place.get(received))):
                return usage
    return None


def nested(attributes: Mapping[str, Any], prefix: str) -> Any:
    """The value at `prefix`, also where it was flattened into keys such as `prefix.0.role`."""
    start, tree = f"{prefix}.", dict[str, Any]()
    for key in [key for key in attributes if key.startswith(start)]:
        *path, last = key[len(start) :].split(".")
        place = tree
        for part in path:
            if type(place.get(part)) is not dict:
                place[part] = {}
            place = place[part]
        place.setdefault(last, attributes[key])
    return _listed(tree) if tree else attributes.get(prefix)


def _listed(tree: dict[str, Any]) -> Any:
    for key, value in tree.items():
        if type(value) is dict and value:
            tree[key] = _listed(value)
    return [tree[key] for key in sorted(tree, key=int)] if "".join(tree).isdecimal() else tree
