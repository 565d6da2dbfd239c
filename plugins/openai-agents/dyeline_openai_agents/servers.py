"""MCP servers: their tools, and a connection to those that the user left unconnected."""

import asyncio
import copy
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from typing import Any
from weakref import finalize

from agents import FunctionTool
from agents.mcp import MCPUtil
from attrs import evolve, frozen

from dyeline import Gap, Seam, Tool
from dyeline.kit import chat, is_instance
from dyeline_openai_agents.team import AnyAgent
from dyeline_openai_agents.tools import describe_function

LISTING_SECONDS = 60

# Starting a server for each of a scan's runs would take far longer than the runs do.
_listings: dict[int, list[Any]] = {}
_twins: ContextVar[Mapping[int, Any] | None] = ContextVar("twins", default=None)


@frozen(eq=False)
class Served:
    """An agent's MCP tools. They are listed only when a map is drawn, and not to find the target."""

    agent: AnyAgent

    def parts(self) -> Iterator[Tool | Gap]:
        batches = []
        for number, server in enumerate(self.agent.mcp_servers):
            try:
                batches.append((number, server, _offered(server)))
            except Exception as error:
                what = f"The tools of the MCP server {server.name} could not be listed: {error!r}"
                yield Gap(what, "Check that the server starts, or is running.", hides=True)
        names = {}
        if self.agent.mcp_config.get("include_server_in_tool_names"):
            taken = {tool.name for tool in self.agent.tools if isinstance(tool, FunctionTool)}
            names = MCPUtil._build_prefixed_tool_name_overrides(batches, reserved_names=taken)
        for number, server, listed in batches:
            for place, tool in enumerate(listed):
                yield _describe(server, tool, names.get((number, place)))


def forget(servers: Iterable[Any]) -> None:
    for server in servers:
        _listings.pop(id(server), None)


async def remember(servers: Iterable[Any]) -> None:
    """List the servers that the user connected, on the loop that they are bound to."""
    for server in servers:
        if id(server) not in _listings and not _is_idle(server):
            _keep(server, await _list_all(server))


@asynccontextmanager
async def connected(servers: Iterable[Any]) -> AsyncIterator[None]:
    """Give each unconnected server a connected twin, since other runs may share the server itself."""
    twins = dict(_twins.get() or {})
    async with AsyncExitStack() as stack:
        for server in filter(_is_idle, servers):
            if id(server) not in twins:
                twins[id(server)] = await stack.enter_async_context(_twin(server))
        stack.callback(_twins.reset, _twins.set(twins))
        yield


@asynccontextmanager
async def reached(server: Any) -> AsyncIterator[Any]:
    async with connected([server]):
        yield (_twins.get() or {}).get(id(server), server)


async def list_tools(
    seam: Seam, original: Callable[..., Any], server: Any, /, *args: Any, **kwargs: Any
) -> Any:
    # A subclass's own `list_tools` may filter, so only the SDK's is answered in its place.
    if original.__module__ == "agents.mcp.server" and _is_idle(server):
        if twin := (_twins.get() or {}).get(id(server)):
            return await original(twin, *args, **kwargs)
        if seam.experiment and id(server) in _listings:
            listed = list(_listings[id(server)])
            return await server._apply_tool_filter(listed, *args, **kwargs)
    return await original(server, *args, **kwargs)


def describe_called(server: Any, name: str) -> Tool:
    """A tool that the user's code calls on the server by hand."""
    listed = _listings.get(id(server)) or server.cached_tools or ()
    known = (_describe(server, tool) for tool in listed if tool.name == name)
    return next(known, Tool(name, returns=str))


def read_result(result: Any) -> Any:
    value = result.model_dump(mode="json", by_alias=True, exclude_none=True)
    text = chat.content_text(value["content"])
    return text if result == write_result(text) else value


def write_result(value: Any) -> Any:
    from mcp.types import CallToolResult  # slow to import, and most agents have no server

    is_whole = isinstance(value, dict) and "content" in value
    content = [{"type": "text", "text": chat.content_text(value)}]
    return CallToolResult.model_validate(value if is_whole else {"content": content})


def _describe(server: Any, tool: Any, name: str | None = None) -> Tool:
    function = MCPUtil.to_function_tool(tool, server, False, tool_name_override=name)
    return evolve(describe_function(function), origin=server)


def _keep(server: Any, listed: list[Any]) -> None:
    _listings[id(server)] = listed
    finalize(server, _listings.pop, id(server), None)


def _is_standard(server: object) -> bool:
    return is_instance(server, "agents.mcp.server:_MCPServerWithClientSession")


def _is_idle(server: Any) -> bool:
    return _is_standard(server) and server.session is None


def _twin(server: Any) -> Any:
    """An unconnected server with the same settings."""
    twin = copy.copy(server)
    for name, value in vars(server).items():
        if isinstance(value, AsyncExitStack | asyncio.Lock):
            setattr(twin, name, type(value)())
    twin.session = twin._http_session = twin._v2_session_id = None
    twin.invalidate_tools_cache()
    return twin


async def _list_all(server: Any) -> list[Any]:
    if _is_standard(server):
        server = copy.copy(server)
        server.tool_filter = None  # a filter may let other tools through in each turn
    listed = await server.list_tools()
    return list(getattr(server, "cached_tools", None) or listed)


async def _connect_and_list(server: Any) -> list[Any]:
    async with asyncio.timeout(LISTING_SECONDS):
        if not _is_standard(server):
            return await _list_all(server)
        async with _twin(server) as twin:
            return await _list_all(twin)


def _offered(server: Any) -> list[Any]:
    if id(server) not in _listings:
        with ThreadPoolExecutor(1) as pool:  # this thread may be running a loop
            _keep(server, pool.submit(asyncio.run, _connect_and_list(server)).result())
    listed, rule = _listings[id(server)], getattr(server, "tool_filter", None)
    is_static = _is_standard(server) and isinstance(rule, dict)
    return list(server._apply_static_tool_filter(listed, rule)) if is_static else listed
