"""Finds the installed plugins."""

from functools import cache
from importlib.metadata import entry_points
from types import SimpleNamespace
from typing import Any

import pluggy

from dyeline.adapter import Framework, is_adapter, require_parts
from dyeline.errors import DyelineError, explain, unknown
from dyeline.hookspecs import Hooks, hookimpl


class Registry:
    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("dyeline")
        self._manager.add_hookspecs(Hooks)
        self.hook = self._manager.hook
        self.failed: dict[str, str] = {}
        """The error of each plugin that could not be loaded."""
        self.frameworks: list[Framework] = []
        self.version = 0
        """Goes up whenever a plugin is added."""
        # pluggy's own loader would stop at the first plugin that raises.
        for entry in entry_points(group="dyeline"):
            try:
                self.add(entry.load(), entry.name)
            except Exception as error:
                self.failed[entry.name] = explain(error)

    def add(self, plugin: object, name: str) -> None:
        """Register a plugin, in place of an earlier one of that name."""
        if self._manager.has_plugin(name):
            self._manager.unregister(name=name)
        plugin = _as_plugin(plugin, name)
        try:
            self._manager.register(plugin, name)
            self._manager.check_pending()
            frameworks = self.gather("dyeline_frameworks")
            self.gather("dyeline_patches")
        except Exception:
            if self._manager.is_registered(plugin):
                self._manager.unregister(plugin)
            self.frameworks = self.gather("dyeline_frameworks")
            raise
        self.version, self.frameworks = self.version + 1, frameworks

    def gather(self, hook: str) -> list[Any]:
        """What all plugins give for a hook, as one list."""
        return [item for given in getattr(self.hook, hook)() for item in given]

    def named(self, hook: str) -> dict[str, Any]:
        """What all plugins give for a hook, as one table. A later plugin wins a name."""
        return {k: v for given in reversed(getattr(self.hook, hook)()) for k, v in given.items()}

    def make(self, hook: str, what: str, ref: str) -> Any:
        """What some plugin makes for `name` or `name=argument`."""
        name, _, argument = ref.partition("=")
        makers = self.named(hook)
        if name not in makers:
            raise unknown(what, name, makers)
        try:
            return makers[name](argument)
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise DyelineError(f"The {what} {ref} cannot be used: {cause}") from error


def _as_plugin(given: object, name: str) -> object:
    """An adapter class that has `accepts` is a plugin too, and so is a module with only such classes."""
    members = [given] if isinstance(given, type) else list(getattr(given, "__dict__", {}).values())
    if not isinstance(given, type) and any(key.startswith("dyeline_") for key in dir(given)):
        return given
    classes: list[Any] = [one for one in members if isinstance(one, type) and is_adapter(one)]
    classes = [cls for cls in classes if cls is given or hasattr(cls, "accepts")]
    if not classes:
        raise DyelineError("it has no dyeline hook, and no adapter class with `accepts`")
    for cls in classes:
        require_parts(cls, cls.__name__)
        if not hasattr(cls, "accepts"):
            raise DyelineError(f"As a plugin, {cls.__name__} needs a static method `accepts(obj)`.")

    def label(cls: type) -> str:
        return name if name.replace("-", "_").isidentifier() and len(classes) == 1 else cls.__name__

    kinds = [
        Framework(
            label(cls),
            cls.accepts,
            cls,
            cls.capabilities,
            conformance=getattr(cls, "conformance", ""),
        )
        for cls in classes
    ]
    return SimpleNamespace(dyeline_frameworks=hookimpl(lambda: kinds))


@cache
def registry() -> Registry:
    return Registry()
