"""What each of CrewAI's tools is."""

from functools import lru_cache, partial
from typing import Any

from attrs import frozen
from crewai.tools.agent_tools.base_agent_tools import BaseAgentTool
from crewai.tools.base_tool import BaseTool
from crewai.utilities.string_utils import sanitize_tool_name

from dyeline import Tool, kit

_METHODS = ("_run", "_arun", "run", "arun")
# These touch nothing but the run's own data, or the memory that an experiment swaps.
_PLUMBING = {
    "crewai.skills.tool",
    "crewai.tools.agent_tools.deferred_tool_result_reader",
    "crewai.tools.memory_tools",
}
_FIX = (
    'Refuse it in a hook: @before_tool_call(tools=["{}"]), returning False unless the arguments '
    "are allowed. A hook that raises lets the call through. Or give the tool to a task that has "
    "context=[], in a crew with no memory."
)


@frozen(eq=False)
class Coworker:
    """An agent as a delegation runs it: with its own tools, and none that a crew would add."""

    agent: Any


@lru_cache(maxsize=1024)
def _parameters(schema: Any) -> dict[str, Any]:
    try:
        return dict(schema.model_json_schema())
    except (AttributeError, TypeError, RuntimeError):  # CrewAI then offers it with no parameters
        return {}


def describe(tool: Any) -> Tool:
    name, cls = sanitize_tool_name(tool.name), type(tool)
    basics = name, tool.description, _parameters(tool.args_schema)
    if isinstance(tool, BaseAgentTool) and not kit.is_users(cls._run):
        coworkers: Any = tuple(map(Coworker, tool.agents))
        return Tool(*basics, "delegation", builtin=True, returns=str, bodies=coworkers, origin=tool)
    if cls.__module__ in _PLUMBING:
        return Tool(*basics, builtin=True, returns=str, origin=tool)
    own = [kit.unwrapped(getattr(tool, method)) for method in _METHODS]
    bodies = [
        getattr(tool, method)
        for method, function in zip(_METHODS, own, strict=True)
        if getattr(function, "__module__", "") != BaseTool.__module__
    ]
    bodies = [_under_gate(body) for body in bodies]
    if callable(function := vars(tool).get("func")):
        bodies.append(function)
    held = kit.is_patched(cls, "_run") or kit.is_users(own[0])
    return Tool(
        *basics,
        "function" if held else "opaque",
        fix=_FIX.format(name),
        returns=tool.result_schema or (kit.return_type(bodies[0]) if bodies else Any),
        bodies=tuple(bodies),
        origin=tool,
    )


def _under_gate(method: Any) -> Any:
    owner = getattr(method, "__self__", None)
    if owner is None or not kit.is_patched(type(owner), method.__name__):
        return method
    return method.__func__.__wrapped__.__get__(owner)


def describe_class(cls: Any) -> list[Tool]:
    """A tool that code builds as it runs. A branch that no run takes would hide it otherwise."""
    name, description, schema = (
        cls.model_fields[key].default for key in ("name", "description", "args_schema")
    )
    if not isinstance(name, str) or issubclass(cls, BaseAgentTool):
        return []
    name, body = sanitize_tool_name(name), kit.unwrapped(cls._run)
    parameters = _parameters(schema)
    if not parameters.get("properties"):
        parameters = dict(kit.parameters_of(partial(body, None)))
    description = description if isinstance(description, str) else ""
    more: dict[str, Any] = {"returns": kit.return_type(body), "bodies": (body,), "origin": cls}
    return [Tool(name, description, parameters, fix=_FIX.format(name), **more)]
