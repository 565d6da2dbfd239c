"""Knows objects again without keeping them alive, since an agent may build new ones in each run."""

from collections.abc import Hashable
from weakref import WeakValueDictionary


class Identities:
    def __init__(self) -> None:
        self._weak: WeakValueDictionary[Hashable, object] = WeakValueDictionary()
        self._strong: dict[Hashable, object] = {}

    def add(self, obj: object, place: str = "") -> None:
        try:
            self._weak[id(obj), place] = obj
        except TypeError:  # such as a dict, whose id must then not come free for another
            self._strong[id(obj), place] = obj

    def has(self, obj: object, place: str = "") -> bool:
        return (id(obj), place) in self._weak or (id(obj), place) in self._strong
