"""What each of LangChain's tools is."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from types import FunctionType
from typing import Any, get_args, get_origin

from attrs import field, frozen
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function

from dyeline import Tool
from dyeline.kit import (
    annotation_traits,
    definition,
    is_patched,
    is_users,
    names_in,
    references,
    return_type,
    unwrapped,
)

# The tools of these modules only move control or state around inside the graph.
_PLUMBING = (
    "deepagents.middleware.subagents",
    "langchain.agents.middleware.todo",
    "langchain.agents.middleware.tool_search",
    "langchain_classic.agents.agent",
    "langchain_classic.agents.tools",
    "langgraph_supervisor.handoff",
    "langgraph_swarm.handoff",
)
_SHELL = "langchain.agents.middleware.shell_tool"
NARROWED = "$comment"
"""The key that marks parameters which say more than the tool's own schema."""
_PICKS_AGENT = re.compile("agent|assistant|expert|specialist|worker")


@frozen
class _Same:
    """A tool cannot be hashed, and may be given another name or function."""

    tool: BaseTool = field(eq=id)
    name: str
    function: object = field(eq=id)


def describe_tool(tool: BaseTool) -> Tool:
    return _describe(_Same(tool, tool.name, vars(tool).get("func")))


@lru_cache(maxsize=2000)
def _describe(same: _Same) -> Tool:
    tool, cls = same.tool, type(same.tool)
    functions = tuple(filter(None, (same.function, vars(tool).get("coroutine"))))
    bodies: Any = functions if "func" in vars(tool) else (*functions, tool._run, tool._arun)
    bypasses = tuple(_bypasses(tool))
    code = [one for one in map(unwrapped, bodies) if isinstance(one, FunctionType)]
    names = {name for one in code for name in names_in(one.__code__)}
    builtin = bool(code) and _is_plumbing(code[0])
    kind: Any = "function"
    if bypasses or not (is_patched(cls, "_run") and is_patched(cls, "_arun")):
        kind = "opaque"
    elif not bodies:
        kind = "output"
    elif "Command" in names and any(map(_hands_off, code)):
        kind = "handoff"
    metadata = tool.metadata or {}
    annotations = metadata.get("mcp", {}).get("tool", {}).get("annotations", metadata)
    return Tool(
        tool.name,
        tool.description,
        _narrowed(_parameters(tool), bodies),
        kind,
        annotation_traits(annotations),
        builtin,
        writes_state=not names.isdisjoint({"Command", "put", "aput"}),
        returns=_returns(tool, code[0] if code else None),
        bodies=(*bodies, *bypasses),
        origin=tool,
    )


def _is_plumbing(function: FunctionType) -> bool:
    if function.__module__ == "deepagents.middleware.filesystem":
        from dyeline_langchain.deep_agents import stays_in_state

        return stays_in_state(function)
    return function.__module__ in _PLUMBING


def _parameters(tool: BaseTool) -> dict[str, Any]:
    try:
        return dict(convert_to_openai_function(tool).get("parameters", {}))
    except Exception:  # a tool that is only called by hand need not have a JSON schema
        return {}


def _narrowed(parameters: dict[str, Any], bodies: tuple[Any, ...]) -> dict[str, Any]:
    """With what the schema leaves open and the body insists on, such as an agent from its table."""
    if any(getattr(body, "__module__", "") == _SHELL for body in bodies):
        return parameters | {"required": ["command"], NARROWED: "narrowed"}
    properties = parameters.get("properties", {})
    free = [key for key in properties if _PICKS_AGENT.search(key) and "enum" not in properties[key]]
    found = references(bodies, lambda obj: () if isinstance(obj, Runnable) else None)
    names = [
        name
        for table in (found if free else ())
        if isinstance(table, dict)
        for name, agent in table.items()
        if isinstance(agent, Runnable) and not isinstance(agent, BaseTool) and name != "runnable"
    ]
    if not names:
        return parameters
    choice = {"type": "string", "enum": list(dict.fromkeys(names))}
    return parameters | {"properties": properties | {free[0]: choice}, NARROWED: "narrowed"}


def _bypasses(tool: BaseTool) -> Iterator[Any]:
    """A subclass's own entry points that do their work without `_run`."""
    for name in ("invoke", "ainvoke", "run", "arun") if is_users(tool) else ():
        method = getattr(tool, name)
        if is_users(method) and names_in(unwrapped(method).__code__).isdisjoint(
            {"super", "_run", "_arun", "invoke", "run"}
        ):
            yield method


def _hands_off(function: FunctionType) -> bool:
    if (tree := definition(function)) is None:
        return function.__module__.endswith("handoff")
    return any(isinstance(node, ast.keyword) and node.arg == "goto" for node in ast.walk(tree))


def _returns(tool: BaseTool, function: FunctionType | None) -> Any:
    if function is None or not is_users(function):
        return tuple[str, None] if tool.response_format == "content_and_artifact" else Any
    hint = return_type(function)
    kinds = {getattr(get_origin(one) or one, "__name__", "") for one in (hint, *get_args(hint))}
    return str if kinds & {"Command", "ToolMessage"} else hint
