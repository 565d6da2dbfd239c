"""Throwaway sessions, and the conversations that OpenAI would keep on its servers."""

import copy
from collections.abc import Callable
from inspect import getattr_static
from typing import Any
from weakref import WeakKeyDictionary

from dyeline import Seam
from dyeline.kit import plain

_kept: WeakKeyDictionary[Seam, dict[str, list[Any]]] = WeakKeyDictionary()


class ScratchSession:
    """Fits the SDK's `Session` protocol. It is no `SessionABC`, whose methods lead here."""

    def __init__(self, real: Any, items: list[Any]) -> None:
        self.session_id = "dyeline"
        self.session_settings = getattr(real, "session_settings", None)
        self._real = real  # keeps its id from being used again
        self._items = items

    async def get_items(
        self, limit: int | None = None, *_branch: Any, **_options: Any
    ) -> list[Any]:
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
    path, name = str(getattr(real, "db_path", "")), _name(real)
    key = id(real) if path == ":memory:" else (path, name)
    sessions: dict[object, ScratchSession] = seam.scratch(ScratchSession, dict)
    return sessions.setdefault(key, ScratchSession(real, plain(seam.notes.get(name, []))))


def _name(real: Any) -> str:
    # A session at OpenAI has no id until it is first used, and raises when asked for one.
    name = getattr_static(real, "_session_id", None) or getattr_static(real, "session_id", None)
    return f"session {name if isinstance(name, str) else ''}"


async def use_session(
    seam: Seam, original: Callable[..., Any], real: Any, /, *args: Any, **kwargs: Any
) -> Any:
    if seam.experiment:
        kwargs.pop("wrapper", None)
        return await getattr(scratch_session(seam, real), original.__name__)(*args, **kwargs)
    # A replay's session starts with what this one held before the run.
    is_first = (name := _name(real)) not in seam.notes
    result = await original(real, *args, **kwargs)
    if is_first:
        seam.notes[name] = plain(result) if original.__name__ == "get_items" else []
    return result


def kept_items(seam: Seam, key: str) -> list[Any]:
    """What this run has put behind a conversation's or a response's id."""
    if seam.experiment:
        seam.scratch(_kept, dict)  # the agent remembers, so it gets a second turn
    return _kept.get(seam, {}).get(key, [])


def keep_items(seam: Seam, items: list[Any], keys: list[str]) -> None:
    _kept.setdefault(seam, {}).update(dict.fromkeys(keys, items))
