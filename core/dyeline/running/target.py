"""From what the user names to an adapter."""

import inspect
import os
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager, nullcontext
from types import ModuleType
from typing import Any

from attrs import frozen

from dyeline.adapter import Adapter, Framework, is_adapter, require_parts
from dyeline.errors import DyelineError, explain, unknown
from dyeline.flows.finds import is_built_around, is_whole_agent
from dyeline.intercept import patches
from dyeline.registry import registry
from dyeline.running.address import address_in, address_of
from dyeline.running.environment import catalogue, missing_plugin
from dyeline.running.function import FunctionAdapter
from dyeline.running.modules import import_object, import_place, split
from dyeline.running.settings import Settings
from dyeline.source.deferred import global_in
from dyeline.source.ownership import is_users

_USUAL_NAMES = ("agent", "graph", "crew", "adapter")


@frozen
class Target:
    name: str
    address: str
    """`file.py:attr`, the same however the target was named. Empty for an object that no file holds."""
    agent: object
    adapter: Adapter

    def in_use(self) -> AbstractAsyncContextManager[object]:
        """The adapter's lifetime, if it has one, such as that of a process."""
        adapter = self.adapter
        return adapter if isinstance(adapter, AbstractAsyncContextManager) else nullcontext()


def load_plugins(names: Iterable[str]) -> None:
    for name in names:
        place, attribute = split(name)
        module = import_place(place)
        try:
            registry().add(getattr(module, attribute) if attribute else module, name)
        except Exception as error:
            raise DyelineError(f"The plugin {name} cannot be used: {explain(error)}") from error


def load_target(target: object, settings: Settings) -> Target:
    load_plugins(settings.plugins)
    patches.install()
    target = settings.target if target is None else target
    if target is None:
        raise DyelineError(
            "Name an agent, as in `dyeline scan agent.py`, or set `target` in the settings."
        )
    if isinstance(target, str | os.PathLike):
        name = os.fspath(target)
        kind, _, argument = name.partition(":")
        make = registry().named("dyeline_targets").get(kind)
        agent, address = (make(argument), name) if make else _find(name)
    else:
        name, agent = getattr(target, "__name__", type(target).__name__), target
        address = address_of(agent)
    return Target(name, address, agent, _adapt(agent, name, settings.framework))


def _find(spec: str) -> tuple[object, str]:
    if plugin := catalogue()["targets"].get(spec.partition(":")[0]):
        raise missing_plugin(spec, plugin)
    place, attribute = split(spec)
    module = import_place(place)
    if attribute:
        return import_object(spec, "object"), address_in(module, attribute)
    agent = _only_agent(module, place)
    return agent, address_of(agent, module)


def _only_agent(module: ModuleType, place: str) -> object:
    usual = {name: global_in(vars(module), name) for name in _USUAL_NAMES}
    found = {name: obj for name, obj in vars(module).items() if _is_agent(obj)}
    if built := {name: obj for name, obj in found.items() if not isinstance(obj, type)}:
        # A class gives way to what is built, unless that is only a part of it.
        found = built | {
            name: cls
            for name, cls in found.items()
            if isinstance(cls, type)
            and not any(isinstance(obj, cls) for obj in built.values())
            and any(is_built_around(cls, obj) for obj in built.values())
        }
    for name, obj in usual.items():
        # `agent` may be a mere part: a node's function, or the chain inside an executor.
        if (name in found or (inspect.isfunction(obj) and is_users(obj))) and (
            is_whole_agent(obj) or not _is_part(obj, found.values())
        ):
            return obj
    whole = {name: obj for name, obj in found.items() if not _is_part(obj, found.values())} or found
    if len({id(obj) for obj in whole.values()}) == 1:
        return next(iter(whole.values()))
    if whole:
        raise DyelineError(
            f"{place} holds several agents: {', '.join(whole)}. Name one, as in {place}:{[*whole][-1]}"
        )
    for obj in vars(module).values():
        _require_plugin(obj, place)
    raise DyelineError(
        f"{place} holds no agent. Assign it to a variable called `agent`, or name it, or a function "
        f"of the task's text, as in {place}:NAME"
    )


def _is_part(obj: object, agents: Iterable[object]) -> bool:
    return any(agent is not obj and is_built_around(agent, obj) for agent in agents)


def _is_agent(obj: object) -> bool:
    return _framework_of(obj) is not None or (is_adapter(obj) and is_users(obj))


def _framework_of(obj: object) -> Framework | None:
    return next((kind for kind in registry().frameworks if kind.accepts(obj)), None)


def _adapt(agent: Any, name: str, framework: str | None) -> Adapter:
    if framework:
        kinds = {kind.name: kind for kind in registry().frameworks}
        if framework not in kinds:
            raise unknown("framework", framework, kinds)
        return kinds[framework].adapt(agent)
    if kind := _framework_of(agent):
        return kind.adapt(agent)
    if is_adapter(agent):
        return _complete(agent, name)
    _require_plugin(agent, name)
    if callable(agent) and not isinstance(agent, type) and is_users(agent):
        return FunctionAdapter(agent, name)
    raise DyelineError(
        f"{name} is a {type(agent).__name__}, and not an agent that can run. Name a built agent "
        "(a graph must be compiled), an adapter, or a function of the task's text."
    )


def _complete(adapter: Any, name: str) -> Adapter:
    if isinstance(adapter, type):
        try:
            adapter = adapter()
        except Exception as error:
            advice = "Build it in the file, as in `adapter = ...`, and name that."
            raise DyelineError(
                f"{name} cannot be made on its own: {explain(error)}. {advice}"
            ) from error
    require_parts(adapter, name)
    complete: Adapter = adapter
    return complete


def _require_plugin(obj: object, place: str) -> None:
    """Fail if the object is of a known framework whose plugin is not at work."""
    served = {package for kind in registry().frameworks for package in kind.packages}
    for cls in type(obj).__mro__:
        package = str(cls.__module__).partition(".")[0]
        plugin = catalogue()["plugins"].get(package)
        if plugin and package not in served and not is_users(cls):
            raise missing_plugin(f"{place} uses {package}, which", plugin)
