"""A tool's body on the seam."""

from collections.abc import Callable
from functools import partial
from inspect import iscoroutinefunction
from typing import Any

from attrs import define
from crewai.tools.base_tool import BaseTool
from crewai.tools.tool_failure import ToolFailure

from dyeline import Seam, Tool, kit
from dyeline_crewai.ambient import ATTEMPT
from dyeline_crewai.tools import describe


def cross(
    seam: Seam, tool: Tool, function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    def read(result: Any) -> Any:
        plain = kit.plain(result)
        if isinstance(result, ToolFailure):
            return {"message": plain.pop("message"), "$failure": plain}
        return plain

    def write(value: Any) -> Any:
        if isinstance(value, dict) and "$failure" in value:
            return ToolFailure(message=value["message"], **value["$failure"])
        return kit.typed(value, tool.returns)

    named = kit.named_arguments(function, args, kwargs)
    attempt, call_id = ATTEMPT.get(), ""
    if attempt and attempt.name == tool.name:
        attempt.settled, call_id = True, attempt.id
    crossing = seam.tool(tool, named, call_id=call_id, read=read, write=write)
    verb = crossing.arun if iscoroutinefunction(function) else crossing.run
    return verb(function, *args, **kwargs)


@define
class _WithFunction:
    """Stands for a decorated function's tool in its own methods, which call `self.func`."""

    tool: Any
    func: Callable[..., Any]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.tool, name)


def body(seam: Seam, original: Callable[..., Any], tool: Any, /, *args: Any, **kwargs: Any) -> Any:
    if original.__module__ != BaseTool.__module__:
        # A subclass's own `run` may do the work itself, so it counts as a body too.
        return cross(seam, describe(tool), original.__get__(tool), *args, **kwargs)
    if original.__qualname__ in ("Tool.run", "Tool._run", "Tool._arun"):
        tool = _WithFunction(tool, partial(cross, seam, describe(tool), tool.func))
    return original(tool, *args, **kwargs)
