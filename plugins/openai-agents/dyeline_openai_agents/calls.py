"""Tool calls on the seam."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, wraps
from types import CellType, FunctionType
from typing import Any

import agents.tool
from agents import FunctionTool, ItemHelpers
from agents.tool import _FailureHandlingFunctionToolInvoker as Invoker

from dyeline import Crossing, Seam, Tool
from dyeline.kit import chat, plain, setting, typed
from dyeline_openai_agents import servers
from dyeline_openai_agents.tools import closure_of, describe_function, is_served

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
    if "the_func" in cells:
        crossed = partial(_validate_and_cross, seam, tool, inner, cells)
    else:
        crossed = partial(_cross_whole, seam, tool, inner)
    return await original(_twin(invoker, _invoke_tool_impl=crossed), ctx, input)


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

    return await original(function_tool=_twin(function_tool, on_invoke_tool=relay), **call)


def _twin(obj: object, **changes: Any) -> Any:
    """A copy that has run none of its class's code."""
    twin = object.__new__(type(obj))
    vars(twin).update(vars(obj), **changes)
    return twin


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
    is_sync = cells["is_sync_function_tool"].cell_contents
    body = partial(_in_thread, function) if is_sync else function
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
    with setting(_crossed, is_served(tool)):
        return await crossing.arun(body, context, arguments)


def _begin(seam: Seam, tool: FunctionTool, args: dict[str, Any], context: Any) -> Crossing:
    described = describe_function(tool)
    read = plain if tool.output_json_schema else partial(_read, described)
    call_id, own = getattr(context, "tool_call_id", ""), getattr(context, "context", None)
    return seam.tool(described, args, call_id=call_id, read=read, context=own)


def _read(tool: Tool, result: Any) -> Any:
    """A result in a form that shows a model the same text when it is given back."""
    value = plain(result)
    if isinstance(result, str):
        return value
    if isinstance(value, dict) and value.keys() == {"type", "text"} and value["type"] == "text":
        return value["text"]
    shown = ItemHelpers._convert_tool_output(result)
    return shown if isinstance(shown, str) and shown != str(typed(value, tool.returns)) else value
