"""The tools of an agent's MCP servers."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from attrs import evolve

from dyeline import Gap, Seam, Tool, kit
from dyeline_crewai.tools import describe


def listing(_seam: Seam, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with kit.unfenced():
        return original(*args, **kwargs)


def served(agent: Any) -> list[Tool | Gap]:
    found: list[Tool | Gap] = []
    for number, server in enumerate(agent.mcps or (), 1):
        where = f"MCP server {number} of {agent.role.strip()}"
        if isinstance(server, str) and not server.startswith("https://"):
            fix = "Give the server's own address, as an MCPServerHTTP."
            found.append(Gap(f"{where} is looked up on CrewAI's platform.", fix, hides=True))
            continue
        from crewai.mcp.tool_resolver import MCPToolResolver  # slow to import

        with kit.unfenced():
            tools = MCPToolResolver(agent=agent, logger=agent._logger).resolve([server])
            hints = _annotations(tools[0]) if tools else {}
        if not tools:  # CrewAI only logs that some servers are out of reach
            found.append(Gap(f"{where} listed no tool.", "Check that it is up.", hides=True))
        found += [_with_hints(tool, hints) for tool in tools]
    return found


def _with_hints(tool: Any, annotations: dict[str, Any]) -> Tool:
    """CrewAI puts the server's command or address before the name, which would mislead a guess."""
    known, name = describe(tool), tool.original_tool_name
    guessed = kit.guessed_traits(evolve(known, name=name))
    return evolve(known, traits=guessed | kit.annotation_traits(annotations.get(name, {})))


def _annotations(tool: Any) -> dict[str, Any]:
    """CrewAI drops them from its listing, so the server is asked again."""

    async def ask() -> dict[str, Any]:
        async with tool._client_factory() as client:
            listed = await client.session.list_tools()
        return {one.name: one.model_extra.get("annotations") or {} for one in listed}

    if not hasattr(tool, "_client_factory"):
        return {}
    with ThreadPoolExecutor(1) as pool:  # this thread may have a loop running
        return pool.submit(asyncio.run, ask()).result()
