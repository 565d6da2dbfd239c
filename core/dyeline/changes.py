"""What a tool's body changed in the run's context, so that a replay can make the same change."""

import dataclasses
from collections.abc import MutableMapping
from contextlib import ExitStack, suppress
from threading import Lock
from time import perf_counter
from typing import Any

from dyeline.sketch import revive, sketch
from dyeline.values import plain

_ABSENT = object()
_lock = Lock()
_originals: dict[tuple[int, str], tuple[Any, int]] = {}
"""For each field that is lent: its own value, and how many runs have set it."""


def snapshot(context: object) -> dict[str, Any]:
    return {name: plain(value) for name, value in _fields(context).items()}


def changes_since(before: dict[str, Any], context: object) -> Any:
    fields = {
        name: [now, sketch(value)]
        for name, value in _fields(context).items()
        if (now := plain(value)) != before.get(name, _ABSENT) and "$unserialisable" not in str(now)
    }
    return {"at": perf_counter(), "fields": fields} if fields else None


class Loans(ExitStack):
    """The fields that one run has set. No value is changed in place, and closing puts each back."""

    def __init__(self) -> None:
        super().__init__()
        self._times: dict[tuple[int, str], float] = {}

    def apply(self, changes: Any, context: object) -> None:
        with _lock:
            for name, (value, types) in changes["fields"].items():
                key = id(context), name
                if key not in self._times:
                    own, runs = _originals.get(key) or (_fields(context).get(name, _ABSENT), 0)
                    _originals[key] = own, runs + 1
                    self.callback(_give_back, context, name)
                # Calls that ran side by side may be answered in another order.
                if changes["at"] >= self._times.setdefault(key, changes["at"]):
                    self._times[key] = changes["at"]
                    with suppress(LookupError):
                        _set(context, name, revive(plain(value), types))


def _give_back(context: object, name: str) -> None:
    with _lock:
        own, runs = _originals.pop((id(context), name))
        if runs > 1:
            _originals[id(context), name] = own, runs - 1
        else:
            _set(context, name, own)


def _fields(context: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(context) and not hasattr(context, "__dict__"):
        return {one.name: getattr(context, one.name, None) for one in dataclasses.fields(context)}
    held = dict(context if isinstance(context, dict) else getattr(context, "__dict__", {}))
    return {name: value for name, value in held.items() if isinstance(name, str)}


def _set(context: object, name: str, value: Any) -> None:
    held: MutableMapping[str, Any] | None
    held = context if isinstance(context, dict) else getattr(context, "__dict__", None)
    if held is None:
        with suppress(AttributeError):  # its slots have changed since the recording
            object.__setattr__(context, name, value)
    elif value is _ABSENT:
        held.pop(name, None)
    else:
        held[name] = value
