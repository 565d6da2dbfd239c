"""A session with an MCP server, which an experiment opens only to list the tools."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from dyeline import Seam
from dyeline.kit import unfenced
from dyeline_langchain.calls import CALL


@asynccontextmanager
async def session(
    seam: Seam, original: Callable[..., Any], *args: Any, **kwargs: Any
) -> AsyncIterator[Any]:
    async with AsyncExitStack() as stack:
        with unfenced():
            opened = await stack.enter_async_context(original(*args, **kwargs))
        real = opened.call_tool

        async def call_tool(name: str, *args: Any, **kwargs: Any) -> Any:
            if CALL.get()[0] is None:  # the fence does not hold a connection that is open
                seam.stop(f"{name} was called on an MCP session. Call it as a LangChain tool")
            seam.check()
            return await real(name, *args, **kwargs)

        opened.call_tool = call_tool
        yield opened
