"""A tool's calls on the seam."""

import inspect
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from langchain_core.tools import BaseTool

from dyeline import Seam, Tool
from dyeline.kit import is_patched, setting, typed
from dyeline_langchain.messages import messages_in
from dyeline_langchain.results import decode, encode
from dyeline_langchain.tools import describe_tool

Original = Callable[..., Any]

CALL: ContextVar[tuple[object, str]] = ContextVar("call", default=(None, ""))
"""The tool that is being called, and the call's id."""


def _calling(seam: Seam, tool: BaseTool, options: dict[str, Any]) -> AbstractContextManager[None]:
    if seam.experiment and not (is_patched(type(tool), "_run") and "_run" not in vars(tool)):
        seam.stop(
            f"the tool {tool.name} has a `_run` that is not a plain method, and cannot be held"
        )
    seam.check()
    return setting(CALL, (tool, options.get("tool_call_id") or ""))


def run(seam: Seam, original: Original, tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
    with _calling(seam, tool, kwargs):
        return original(tool, *args, **kwargs)


async def arun(seam: Seam, original: Original, tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
    with _calling(seam, tool, kwargs):
        return await original(tool, *args, **kwargs)


def validate(seam: Seam, original: Original, tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return original(tool, *args, **kwargs)
    except Exception as error:
        seam.guard("schema", "invalid", str(error), tool.name)
        raise


def body(seam: Seam, original: Original, tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
    described = describe_tool(tool)
    caller, call_id = CALL.get()
    arguments = _arguments(tool, described, args, kwargs)
    states = (getattr(one, "state", one) for key, one in kwargs.items() if key not in arguments)
    history = next(filter(None, map(messages_in, states)), [])

    def write(value: Any) -> Any:
        native = decode(value, history)
        native = typed(value, described.returns) if native == value else native
        if tool.response_format != "content_and_artifact":
            return native
        is_pair = isinstance(native, list | tuple) and len(native) == 2
        return tuple(native) if is_pair else (native, None)

    errors = sys.modules.get("langgraph.errors")
    crossing = seam.tool(
        described,
        arguments,
        call_id=call_id if caller is tool else "",
        read=lambda native: encode(native, history),
        write=write,
        signals=(errors.GraphBubbleUp,) if errors else (),
    )
    verb = crossing.arun if inspect.iscoroutinefunction(original) else crossing.run
    return verb(original, tool, *args, **kwargs)


def _arguments(
    tool: BaseTool, described: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """What the caller passed, without what LangChain adds: its config, and injected state."""
    names = described.parameters.get("properties") or {}
    named = dict(zip([*names, "input"], args, strict=False))
    if (
        names
        and not isinstance(tool.args_schema, dict)
        and kwargs.keys() - {"config", "run_manager"} <= names.keys()
    ):
        return named | {key: value for key, value in kwargs.items() if key in names}
    own = {key: value for key, value in kwargs.items() if key != "config" or key in names}
    return named | tool._filter_injected_args(own)
