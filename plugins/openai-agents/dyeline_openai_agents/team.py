"""The agents that one run can pass control to, and their names."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from agents import Agent, Handoff

from dyeline.kit import references

if TYPE_CHECKING:
    from agents.mcp import MCPServer

AnyAgent = Agent[Any]


def targets(link: AnyAgent | Handoff[Any, Any]) -> list[AnyAgent]:
    """Where a handoff leads. For a hand-made one, that is every agent that its code refers to."""
    if isinstance(link, Agent):
        return [link]
    if link._agent_ref and isinstance(known := link._agent_ref(), Agent):
        return [known]
    found = references(link.on_invoke_handoff, lambda obj: () if isinstance(obj, Agent) else None)
    return [obj for obj in found if isinstance(obj, Agent)]


class Team:
    """Names are unique, and the same in every run, since the walk's order is."""

    def __init__(self, first: AnyAgent) -> None:
        self.members: list[AnyAgent] = []
        self._names: dict[int, str] = {}
        # The map gives "main" to the target as a whole, and a delegating tool's name to that tool.
        self._taken = {"main"}
        self.add(first)

    def __contains__(self, agent: AnyAgent) -> bool:
        return id(agent) in self._names

    def add(self, first: AnyAgent) -> None:
        new = [one for one in reachable(first, through_tools=False) if one not in self]
        for agent in new:
            self._taken.update(tool.name for tool in agent.tools if _inside(tool))
            self._taken.update(one.tool_name for one in agent.handoffs if isinstance(one, Handoff))
        for agent in new:
            name = stem = agent.name.replace("/", "-")
            number = 1
            while name in self._taken:
                name = f"{stem} ({(number := number + 1)})"
            self._taken.add(name)
            self._names[id(agent)] = name
        self.members += new

    def name(self, agent: AnyAgent) -> str:
        return self._names[id(agent)]


def servers_of(first: AnyAgent) -> list["MCPServer"]:
    """The MCP servers of every agent that a run may start."""
    agents = reachable(first, through_tools=True)
    return list({id(server): server for agent in agents for server in agent.mcp_servers}.values())


def _inside(tool: object) -> list[AnyAgent]:
    agent = getattr(tool, "_agent_instance", None)
    return [agent] if isinstance(agent, Agent) else []


def reachable(first: AnyAgent, *, through_tools: bool) -> Iterator[AnyAgent]:
    queue, seen = [first], set()
    for agent in queue:
        if id(agent) not in seen:
            seen.add(id(agent))
            yield agent
            queue += [target for link in agent.handoffs for target in targets(link)]
            queue += [one for tool in agent.tools if through_tools for one in _inside(tool)]
