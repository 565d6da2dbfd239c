"""What one of CrewAI's calls knows, and a call deeper down needs."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from inspect import iscoroutinefunction
from typing import Any

from attrs import define


@define
class Loop:
    """One agent's loop of model calls and tool calls."""

    tools: list[Any]
    response_model: Any = None
    call_id: str = ""
    """The id of the latest call that was made as text, which has no place for one."""


@define
class Attempt:
    """A call that a model asked for, on its way to the tool's body."""

    name: str
    id: str
    settled: bool = False
    """It got to the body, or a guard refused it."""


LOOP: ContextVar[Loop | None] = ContextVar("dyeline_crewai.loop", default=None)
ATTEMPT: ContextVar[Attempt | None] = ContextVar("dyeline_crewai.attempt", default=None)


def inside(
    block: AbstractContextManager[Any], function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    """Call a function, sync or async, inside a `with` block."""

    async def awaited(work: Callable[..., Awaitable[Any]]) -> Any:
        with block:
            return await work(*args, **kwargs)

    if iscoroutinefunction(function):
        return awaited(function)
    with block:
        return function(*args, **kwargs)
