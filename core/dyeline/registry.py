"""Finds the installed plugins."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any

import pluggy

from dyeline.adapter import Framework
from dyeline.errors import explain
from dyeline.hookspecs import Hooks


class Registry:
    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("dyeline")
        self._manager.add_hookspecs(Hooks)
        self.hook = self._manager.hook
        self.failed: dict[str, str] = {}
        """The error of each plugin that could not be loaded."""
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
        try:
            self._manager.register(plugin, name)
            self._manager.check_pending()
            self.frameworks()
            self.gather("dyeline_patches")
        except Exception:
            if self._manager.is_registered(plugin):
                self._manager.unregister(plugin)
            raise
        self.version += 1

    def gather(self, hook: str) -> list[Any]:
        """What all plugins give for a hook, as one list."""
        return [item for given in getattr(self.hook, hook)() for item in given]

    def frameworks(self) -> list[Framework]:
        return self.gather("dyeline_frameworks")


@cache
def registry() -> Registry:
    return Registry()
