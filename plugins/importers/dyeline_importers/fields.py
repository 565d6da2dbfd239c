"""The ways in which exports spell a value and a count."""

from collections.abc import Callable, Mapping
from typing import Any

from dyeline import Usage
from dyeline_importers.codec import decoded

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
