"""Knows objects again without keeping them alive, since an agent may build new ones in each run."""

from collections.abc import Hashable
from weakref import ref


class Identities[T]:
    """A value for an object, which need not be hashable, at a place."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[object, T]] = {}

    def put(self, obj: object, value: T, place: str = "") -> T:
        key, entries = (id(obj), place), self._entries
        try:
            entries[key] = ref(obj, lambda _gone: entries.pop(key, None)), value
        except TypeError:  # such as a dict, whose id must then not come free for another
            entries[key] = obj, value
        return value

    def get(self, obj: object, place: str = "") -> T | None:
        entry = self._entries.get((id(obj), place))
        return entry[1] if entry else None
