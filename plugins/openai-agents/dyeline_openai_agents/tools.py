"""What each tool is."""

from collections.abc import Iterable
from functools import partial
from types import FunctionType
from typing import Any

from agents import FunctionTool, Handoff, ModelSettings, Runner, ToolSearchTool
from agents.tool import _FailureHandlingFunctionToolInvoker as Invoker

from dyeline import Tool
from dyeline.kit import annotation_traits, chat, context_writes, is_users, return_type
from dyeline_openai_agents.local import describe_local

_FIX = "Give the tool `needs_approval=True`, or check its arguments in a `tool_input_guardrails` entry."
_MCP_FIX = "Name the tool in its MCP server's `require_approval`, or drop it with a `tool_filter`."
_HINTS: dict[str, Any] = {
    "WebSearchTool": {"untrusted", "egress"},
    "FileSearchTool": {"untrusted", "private"},
    "CodeInterpreterTool": {"executes"},
    "ComputerTool": {"untrusted", "executes"},
    "ShellTool": {"executes"},
}
_MAX_CACHED = 2000
_described: dict[tuple[object, ...], Tool] = {}


def name_of(tool: Any) -> str:
    return next((one.name for one in describe_tools([tool])), tool.name)


def describe_tools(tools: Iterable[Any]) -> list[Tool]:
    return [
        describe_function(tool) if isinstance(tool, FunctionTool) else _describe_other(tool)
        for tool in tools
        if not isinstance(tool, ToolSearchTool)
    ]


def offered(
    tools: list[Any], links: list[Handoff[Any, Any]], settings: ModelSettings
) -> list[Tool]:
    """All that an agent's model can call."""
    described = describe_tools(tools) + [_describe_handoff(link) for link in links]
    return (
        described + extra_tools(settings)
        if settings.extra_body or settings.extra_args
        else described
    )


def _describe_handoff(link: Handoff[Any, Any]) -> Tool:
    schema = link.input_json_schema
    return Tool(link.tool_name, link.tool_description, schema, "handoff", builtin=True)


def extra_tools(settings: ModelSettings) -> list[Tool]:
    """Those that go straight into the request, behind the SDK's back."""
    extras = (one for one in (settings.extra_body, settings.extra_args) if isinstance(one, dict))
    return [chat.tool_from_chat(spec) for one in extras for spec in one.get("tools") or ()]


def is_served(tool: FunctionTool) -> bool:
    return bool(tool._tool_origin and tool._tool_origin.type == "mcp")


def describe_function(tool: FunctionTool) -> Tool:
    if is_served(tool):
        return _describe_served(tool)  # made anew for each turn, so not worth keeping
    key = (
        id(tool),
        tool.name,
        tool.description,
        id(tool.on_invoke_tool),
        id(tool.params_json_schema),
    )
    if (known := _described.get(key)) is None:
        if len(_described) > _MAX_CACHED:
            _described.clear()
        known = _described[key] = _describe_own(tool)
    return known


def closure_of(invoker: object) -> dict[str, Any]:
    """The cells in which the SDK keeps what it built a tool from."""
    inner = invoker._invoke_tool_impl if isinstance(invoker, Invoker) else None
    if not isinstance(inner, FunctionType):
        return {}
    return dict(zip(inner.__code__.co_freevars, inner.__closure__ or (), strict=True))


def _describe_own(tool: FunctionTool) -> Tool:
    named = partial(Tool, tool.qualified_name, tool.description, tool.params_json_schema)
    cells = closure_of(tool.on_invoke_tool)
    if tool._agent_instance is not None and cells:
        given = (cells[name].cell_contents for name in ("custom_output_extractor", "input_builder"))
        bodies = partial(Runner.run, tool._agent_instance), *filter(None, given)
        return named("delegation", builtin=True, returns=str, bodies=bodies, origin=tool)
    made = "the_func" in cells
    body = tool.__wrapped__ if made else tool.on_invoke_tool
    if is_users(body) and not isinstance(body, type | FunctionType | partial):
        body = body if hasattr(body, "__func__") else body.__call__  # type: ignore[operator]
    takes_context = cells["schema"].cell_contents.takes_context if made else is_users(body)
    changes = context_writes(body) if takes_context else frozenset()
    return named(
        writes_state=bool(changes),
        changes=changes,
        fix=_FIX,
        returns=return_type(body),
        bodies=(body,),
        origin=tool,
    )


def _describe_served(tool: FunctionTool) -> Tool:
    # Older versions keep the server's own description only in the call that they prepared.
    inner = getattr(tool.on_invoke_tool, "_invoke_tool_impl", None)
    hints = getattr(tool, "_mcp_annotations", None)
    hints = inner.args[1].annotations if isinstance(inner, partial) else hints
    traits = annotation_traits(hints.model_dump(by_alias=True) if hints else {})
    name, schema = tool.qualified_name, tool.params_json_schema
    return Tool(name, tool.description, schema, traits=traits, fix=_MCP_FIX, returns=str)


def _describe_other(tool: Any) -> Tool:
    if local := describe_local(tool):
        return local
    hints = next((_HINTS[cls.__name__] for cls in type(tool).__mro__ if cls.__name__ in _HINTS), ())
    description = getattr(tool, "description", "")
    return Tool(tool.name, description, kind="opaque", traits=frozenset(hints), origin=tool)
