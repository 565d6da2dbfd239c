"""Tool calls on the seam."""

import asyncio
import copy
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, wraps
from types import CellType, FunctionType
from typing import Any

import agents.tool
from agents import FunctionTool, ItemHelpers
from agents.tool import _FailureHandlingFunctionToolInvoker as Invoker

from dyeline import Crossing, Seam, Tool
from dyeline.kit import chat, plain, typed
from dyeline_openai_agents import servers
from dyeline_openai_agents.tools import closure_of, describe_function

Original = Callable[..., Any]

_in_thread = getattr(agents.tool, "run_sync_tool", asyncio.to_thread)
_crossed: ContextVar[bool] = ContextVar("crossed", default=False)
"""The call is on the seam already, under the name that the model knows the tool by."""


def admit(seam: Seam, original: Original, /, *args: Any) -> Any:
    seam.check()
    return original(*args)


async def invoke_built(
    seam: Seam, original: Original, invoker: Any, /, ctx: Any, input: str
) -> Any:
    """Call a copy of the invoker, so that its validation and its failure handler still run."""
    tool, inner, cells = invoker._function_tool, invoker._invoke_tool_impl, closure_of(invoker)
    stand_in = copy.copy(invoker)
    if "the_func" in cells:
        stand_in._invoke_tool_impl = partial(_validate_and_cross, seam, tool, inner, cells)
    else:
        stand_in._invoke_tool_impl = partial(_cross_whole, seam, tool, inner)
    return await original(stand_in, ctx, input)


async def invoke_handmade(
    seam: Seam, original: Original, /, *, function_tool: FunctionTool, **call: Any
) -> Any:
    callback = function_tool.on_invoke_tool
    if isinstance(callback, Invoker) and callback._function_tool is function_tool:
        return await original(function_tool=function_tool, **call)

    # The SDK picks the kind of context from the callback's annotations.
    @wraps(callback, updated=())
    async def relay(context: Any, arguments: str) -> Any:
        return await _cross_whole(
            seam, function_tool, callback, context, arguments, call["context"]
        )

    stand_in = object.__new__(type(function_tool))
    vars(stand_in).update(vars(function_tool), on_invoke_tool=relay)
    return await original(function_tool=stand_in, **call)


async def call_server(
    seam: Seam,
    original: Original,
    server: Any,
    /,
    tool_name: str,
    arguments: dict[str, Any] | None = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    async def send() -> Any:
        async with servers.reached(server) as connected:
            return await original(connected, tool_name, arguments, *args, **kwargs)

    if _crossed.get():
        return await send()
    tool = servers.describe_called(server, tool_name)
    read, write = servers.read_result, servers.write_result
    return await seam.tool(tool, arguments or {}, read=read, write=write).arun(send)


async def _validate_and_cross(
    seam: Seam, tool: FunctionTool, inner: Any, cells: dict[str, Any], context: Any, arguments: str
) -> Any:
    """Run the closure that `function_tool` made, with a relay in the place of the user's function."""
    function, schema = cells["the_func"].cell_contents, cells["schema"].cell_contents
    body = function if inspect.iscoroutinefunction(function) else partial(_in_thread, function)
    crossing: Crossing | None = None

    async def relay(*args: Any, **kwargs: Any) -> Any:
        nonlocal crossing
        named = dict(schema.signature.bind(*args, **kwargs).arguments)
        if schema.takes_context:
            del named[next(iter(named))]
        crossing = _begin(seam, tool, named, context)
        return await crossing.arun(body, *args, **kwargs)

    # Crossing before the hop to a thread keeps parallel calls in the order that the model gave.
    swapped = cells | {"the_func": CellType(relay), "is_sync_function_tool": CellType(False)}
    held = FunctionType(inner.__code__, inner.__globals__, closure=tuple(swapped.values()))
    try:
        return await held(context, arguments)
    except Exception as error:
        if crossing is None:
            seam.guard("schema", "invalid", str(error), tool.qualified_name)
        elif not crossing.live:
            seam.guard("schema", "failed", str(error), tool.qualified_name)
        raise


async def _cross_whole(
    seam: Seam, tool: FunctionTool, body: Original, context: Any, arguments: str, call: Any = None
) -> Any:
    crossing = _begin(seam, tool, chat.arguments_from_json(arguments), call or context)
    token = _crossed.set(bool(tool._tool_origin and tool._tool_origin.type == "mcp"))
    try:
        return await crossing.arun(body, context, arguments)
    finally:
        _crossed.reset(token)


def _begin(seam: Seam, tool: FunctionTool, args: dict[str, Any], context: Any) -> Crossing:
    described = describe_function(tool)
    read = plain if tool.output_json_schema else partial(_read, described)
    return seam.tool(described, args, call_id=getattr(context, "tool_call_id", ""), read=read)


def _read(tool: Tool, result: Any) -> Any:
    """A result in a form that shows a model the same text when it is given back."""
    value = plain(result)
    if isinstance(result, str):
        return value
    if isinstance(value, dict) and value.keys() == {"type", "text"} and value["type"] == "text":
        return value["text"]
    shown = ItemHelpers._convert_tool_output(result)
    return shown if isinstance(shown, str) and shown != str(typed(value, tool.returns)) else value
