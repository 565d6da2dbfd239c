"""Tool calls on the seam, at the toolset that carries them out and below those that pass them on."""

import json
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, partial
from importlib import import_module
from types import FunctionType, MethodType
from typing import Any

from attrs import define

from dyeline import Gap, Seam, Tool
from dyeline.kit import is_users, names_behind, names_in, unwrapped
from dyeline_pydantic_ai.results import begin, encode, finish
from dyeline_pydantic_ai.tools import Listing, describe_listed

Original = Callable[..., Any]
_FUNCTIONS, _MCP = "pydantic_ai.toolsets.function", "pydantic_ai.mcp"
_ONWARD = frozenset({"call_tool", "direct_call_tool"})


@define
class Asked:
    """The call that is being carried out, under the name that the model knows."""

    tool: Any
    call_id: str
    arrived: bool = False

    def arrive(self, listing: Listing) -> Tool:
        self.arrived = True
        return describe_listed(self.tool.tool_def, listing)


ASKED: ContextVar[Asked | None] = ContextVar("dyeline_pydantic_ai.asked", default=None)


def listing_of(tool: Any) -> Listing | None:
    validator = getattr(tool, "args_validator", None)
    return validator if isinstance(validator, Listing) else None


def _first_listing(original: Original, toolset: Any, name: str, tool: Any) -> Listing:
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    schema = schema if hasattr(schema, "function") else None
    stock = original.__module__ in (_FUNCTIONS, _MCP)
    return Listing(getattr(tool, "args_validator", None), toolset, name, schema, stock)


async def get_tools(_seam: Seam, original: Original, toolset: Any, *args: Any, **kw: Any) -> Any:
    tools = dict(await original(toolset, *args, **kw))
    for name, tool in tools.items():
        if not isinstance(tool.args_validator, Listing) and tool.tool_def.kind != "output":
            tools[name] = _validated_by(tool, _first_listing(original, toolset, name, tool))
    return tools


def unlisted(_seam: Seam, original: Original, first: Any, tool: Any, *args: Any) -> Any:
    listing = listing_of(tool)
    return original(first, _validated_by(tool, listing.validator) if listing else tool, *args)


def _validated_by(tool: Any, validator: Any) -> Any:
    twin = object.__new__(type(tool))
    vars(twin).update(vars(tool), args_validator=validator)
    return twin


async def call_tool(seam: Seam, original: Original, toolset: Any, *args: Any, **kw: Any) -> Any:
    body = partial(original, toolset, *args, **kw)
    name, tool_args, ctx, tool = _in_order(args, kw) if kw else args
    listing = listing_of(tool)
    if not _carries_out(original, toolset, listing):
        return await body()
    listing = listing or _first_listing(original, toolset, name, tool)
    asked = ASKED.get()
    if not (asked and listing_of(asked.tool) is listing):
        return await cross(seam, describe_listed(tool.tool_def, listing), tool_args, "", body, ctx)
    return await cross(seam, asked.arrive(listing), tool_args, asked.call_id, body, ctx)


async def call_func(seam: Seam, original: Original, schema: Any, args_dict: Any, ctx: Any) -> Any:
    body, asked = partial(original, schema, args_dict, ctx), ASKED.get()
    listing = asked and listing_of(asked.tool)
    if not (asked and listing and listing.function_schema is schema) or asked.arrived:
        return await body()
    return await cross(seam, asked.arrive(listing), args_dict, asked.call_id, body, ctx)


def _in_order(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    return (*args, *(kwargs[key] for key in ("name", "tool_args", "ctx", "tool")[len(args) :]))


def _carries_out(original: Original, toolset: Any, listing: Listing | None) -> bool:
    if original.__module__ in (_FUNCTIONS, _MCP):
        return original.__module__ == _FUNCTIONS
    if listing and not listing.stock and type(listing.toolset) is type(toolset):
        return True
    # Code that never passes a call on is where the call ends, whoever listed the tool.
    return not _passes_on(original) and not (
        is_users(original) and _ONWARD & names_behind(MethodType(original, toolset))
    )


@cache
def _passes_on(method: Original) -> bool:
    return not _ONWARD.isdisjoint(names_in(unwrapped(method).__code__)) or (
        method.__module__.startswith("pydantic_ai.") and "external" not in method.__module__
    )


async def cross(
    seam: Seam, tool: Tool, args: Any, call_id: str | None, body: Original, ctx: Any = None
) -> Any:
    crossing = begin(seam, tool, args, call_id, ctx and ctx.deps)
    if tool.kind == "delegation" and not crossing.live:
        what = f"{tool.name} runs an agent that it builds or gets from deps, and was not run."
        fix = f"If that body is safe to run, add --live {tool.name}. The tools inside stay stubbed."
        seam.meet(Gap(what, fix, hides=True))
    if not crossing.live and _adds_tools(*tool.bodies):
        what = f"{tool.name} gives the agent more tools, and was not run."
        seam.meet(Gap(what, f"If that body is safe to run, add --live {tool.name}.", hides=True))
    return await finish(crossing, body)


def _adds_tools(*bodies: object) -> bool:
    codes = (body.__code__ for body in map(unwrapped, bodies) if isinstance(body, FunctionType))
    return any(names_in(code) & {"add_function", "add_tool"} for code in codes)


def _on_server(toolset: Any, name: str) -> tuple[Tool, str]:
    """The tool that a call to an MCP server is for, and the id of the model's call, if it is that."""
    asked = ASKED.get()
    listing = asked and listing_of(asked.tool)
    if asked and listing and listing.name == name and type(listing.toolset) is type(toolset):
        return asked.arrive(listing), asked.call_id
    return Tool(name, origin=toolset), ""


async def call_server(
    seam: Seam, original: Original, toolset: Any, name: str, args: Any, **options: Any
) -> Any:
    tool, call_id = _on_server(toolset, name)
    return await cross(seam, tool, args, call_id, partial(original, toolset, name, args, **options))


async def call_app(
    seam: Seam, original: Original, toolset: Any, name: str, args: Any, **options: Any
) -> Any:
    def write(value: Any) -> Any:
        text = value if isinstance(value, str) else json.dumps(value)
        content = [import_module("mcp.types").TextContent(type="text", text=text)]
        return import_module("fastmcp.client.client").CallToolResult(content, None, None)

    def read(result: Any) -> Any:
        return encode(import_module(_MCP)._map_mcp_call_tool_result(result))

    tool, call_id = _on_server(toolset, name)
    crossing = seam.tool(tool, args, call_id=call_id, read=read, write=write)
    return await crossing.arun(original, toolset, name, args, **options)
