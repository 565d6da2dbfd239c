"""Calls back once a module has been imported, so that no framework is loaded just to be patched."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_waiting: dict[str, dict[Callable[[ModuleType], None], None]] = {}


def when_imported(name: str, callback: Callable[[ModuleType], None]) -> None:
    if module := sys.modules.get(name):
        callback(module)
        return
    _waiting.setdefault(name, {})[callback] = None
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None, /
    ) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        for finder in sys.meta_path[sys.meta_path.index(_Finder) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                if spec.loader:  # a namespace package has none, and no code
                    spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._real
        self._real.exec_module(module)
        for callback in _waiting.pop(module.__spec__.name, ()):
            callback(module)
