"""The ways in which exports spell a value, a time and a count."""

from bisect import bisect
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

from dyeline import Usage
from dyeline_importers.codec import decoded

_EPOCH = datetime(1970, 1, 1)
_UNITS = 1, 10**3, 10**6, 10**9
_LIMITS = [10**10 * unit for unit in _UNITS]  # the year 2286
_COUNTS = {
    "input_tokens": "output_tokens",
    "prompt_tokens": "completion_tokens",
    "input": "output",
    "promptTokens": "completionTokens",
    "inputTokens": "outputTokens",
}


def first(record: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    """The value of the first of the keys that has one."""
    for key in keys:
        if key in record and record[key] is not None:
            return record[key]
    return None


def remembering[T](read: Callable[[Any], T]) -> Callable[[Any], T]:
    """For what an export mostly repeats at once: comparing is many times faster than reading."""
    latest: tuple[Any, Any] = object(), None

    def again(value: Any) -> T:
        nonlocal latest
        known, found = latest
        if value != known:
            latest = value, (found := read(value))
        return found  # type: ignore[no-any-return]

    return again


def table(value: Any) -> dict[str, Any]:
    if type(value) is str:
        value = decoded(value)
    return value if type(value) is dict else {}


def moment(value: Any) -> float | None:
    """Seconds since 1970. A number's unit is told by its size, and a time with no zone is in UTC."""
    if not value:
        return None
    if type(value) is list:  # JavaScript's [seconds, nanoseconds]
        value = value[0] + value[1] / 1e9
    try:
        if type(value) is str and ":" in value:
            return _seconds(datetime.fromisoformat(value))
        number = int(value) if type(value) is str and value.isdigit() else float(value)
    except ValueError:
        return _loosely_written(value)
    return number / _UNITS[bisect(_LIMITS, number)] if 0 < number < _LIMITS[-1] else None


def _seconds(time: datetime) -> float | None:
    seconds = time.timestamp() if time.tzinfo else (time - _EPOCH).total_seconds()
    return seconds if 0 < seconds < _LIMITS[0] else None  # the year 1 or 1970 stands for no time


def _loosely_written(text: str) -> float | None:
    text = text.strip().upper().removesuffix(" UTC").replace("/", "-")
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError):
            return _seconds(parse(text))
    return None


def counted(sent: Any, received: Any) -> Usage | None:
    try:
        return Usage(int(sent or 0), int(received or 0)) if sent or received else None
    except (ValueError, TypeError):
        return None


def usage_in(*places: Any) -> Usage | None:
    for given in places:
        if given and (place := table(given)):
            for sent in _COUNTS:
                if sent in place and (usage := counted(place[sent], place.get(_COUNTS[sent]))):
                    return usage
    return None


def nested(attributes: Mapping[str, Any], prefix: str) -> Any:
    """The value at `prefix`, also where it was flattened into keys such as `prefix.0.role`."""
    start = f"{prefix}."
    tree: dict[str, Any] = {}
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
