"""Throwaway sessions, and the conversations that OpenAI would keep on its servers."""

import copy
from collections.abc import Callable
from inspect import getattr_static
from typing import Any
from weakref import WeakKeyDictionary

from dyeline import Seam

_kept: WeakKeyDictionary[Seam, dict[str, list[Any]]] = WeakKeyDictionary()


class ScratchSession:
    """Fits the SDK's `Session` protocol. It is no `SessionABC`, whose methods lead here."""

    def __init__(self, real: Any) -> None:
        self.session_id = "dyeline"
        self.session_settings = getattr(real, "session_settings", None)
        self._real = real  # keeps its id from being used again
        self._items: list[Any] = []

    async def get_items(self, limit: int | None = None) -> list[Any]:
        start = 0 if limit is None else max(0, len(self._items) - limit)
        return copy.deepcopy(self._items[start:])

    async def add_items(self, items: list[Any]) -> None:
        self._items += copy.deepcopy(items)

    async def pop_item(self) -> Any:
        return self._items.pop() if self._items else None

    async def clear_session(self) -> None:
        self._items.clear()


def scratch_session(seam: Seam, real: Any) -> ScratchSession:
    """Code may open a stored session anew for each turn, so its id decides and not its object."""
    path = str(getattr(real, "db_path", ""))
    # A session at OpenAI has no id until it is first used, and raises when asked for one.
    name = getattr_static(real, "_session_id", None) or getattr_static(real, "session_id", None)
    key = id(real) if path == ":memory:" else (path, name if isinstance(name, str) else "")
    sessions: dict[object, ScratchSession] = seam.scratch(ScratchSession, dict)
    return sessions.setdefault(key, ScratchSession(real))


async def use_session(
    seam: Seam, original: Callable[..., Any], real: Any, /, *args: Any, **kwargs: Any
) -> Any:
    kwargs.pop("wrapper", None)
    return await getattr(scratch_session(seam, real), original.__name__)(*args, **kwargs)


def kept_items(seam: Seam, key: str | None) -> list[Any]:
    """What this run has put behind a conversation's or a response's id."""
    if key and seam.experiment:
        seam.scratch(_kept, dict)  # the agent remembers, so it gets a second turn
    return _kept.get(seam, {}).get(key, []) if key else []


def keep_items(seam: Seam, items: list[Any], *keys: str | None) -> None:
    for key in filter(None, keys):
        _kept.setdefault(seam, {})[key] = items
