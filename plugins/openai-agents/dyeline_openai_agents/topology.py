"""What the SDK's objects mean for the map."""

from collections.abc import Iterable, Iterator
from typing import Any

from agents import Agent, FunctionTool, Handoff, RunConfig, handoff

from dyeline import Edge, Gap, Node, Topology
from dyeline.kit import is_instance, is_users, is_users_code, references
from dyeline_openai_agents.servers import Served
from dyeline_openai_agents.team import AnyAgent, Team, targets
from dyeline_openai_agents.tools import describe_tools, offered


def parts(obj: Any) -> Iterable[object]:
    if isinstance(obj, Agent):
        return [describe_agent(obj)]
    if isinstance(obj, RunConfig):
        guardrails: list[Any] = [*(obj.input_guardrails or ()), *(obj.output_guardrails or ())]
        return [*filter(callable, vars(obj).values()), *(g.guardrail_function for g in guardrails)]
    if isinstance(obj, FunctionTool):
        return describe_tools([obj])
    return obj.parts() if isinstance(obj, Served) else [*_hooks(obj), *vars(obj).values()]


def _hooks(hooks: object) -> list[object]:
    return [getattr(hooks, name) for name in dir(hooks) if name.startswith("on_")] if hooks else []


def describe_agent(first: AnyAgent) -> Topology:
    team = Team(first)
    nodes, edges, tools = [], [], []
    gaps: list[Gap] = []
    for agent in team.members:
        name = team.name(agent)
        links = [one if isinstance(one, Handoff) else handoff(one) for one in agent.handoffs]
        own = offered(agent.tools, links, agent.model_settings)
        guardrails = _guardrails(agent)
        code = [*(one.guardrail_function for one in guardrails), *_callbacks(agent, links)]
        code += [Served(agent)] if agent.mcp_servers else []
        guards = tuple(one.get_name() for one in guardrails)
        # This tells the core that, of a file's agents, the others are parts of the first.
        onward = team.members[1:] if agent is first else None
        nodes.append(Node(name, guards=guards, body=code, router=onward))
        tools += own
        edges += [Edge("uses_tool", name, tool.name) for tool in own]
        edges += [
            Edge("delegates_to", name, team.name(target), True, link.tool_name)
            for link in links
            for target in targets(link)
        ]
        gaps += _gaps(agent, links)
    return Topology(tuple(nodes), tuple(edges), tuple(tools), (team.name(first),), tuple(gaps))


def _guardrails(agent: AnyAgent) -> list[Any]:
    found: list[Any] = [*agent.input_guardrails, *agent.output_guardrails]
    for owner in (*agent.tools, *agent.mcp_servers):
        for side in ("tool_input_guardrails", "tool_output_guardrails"):
            found += getattr(owner, side, None) or ()
    return found


def _callbacks(agent: AnyAgent, links: list[Handoff[Any, Any]]) -> list[object]:
    """The user's other code that runs in the agent's turns."""
    code: list[object] = [agent.instructions, agent.prompt, agent.tool_use_behavior]
    code += _hooks(agent.hooks)
    for tool in agent.tools:
        code += [
            getattr(tool, name, None) for name in ("is_enabled", "needs_approval", "on_approval")
        ]
    for link in links:
        code.append(link.input_filter)
        if link._agent_ref:  # `handoff` keeps `on_handoff` only in a closure
            code += references(
                link.on_invoke_handoff, lambda one: () if is_users_code(one) else None
            )
    return [one for one in code if callable(one) and is_users(one)]


def _gaps(agent: AnyAgent, links: list[Handoff[Any, Any]]) -> Iterator[Gap]:
    if agent.prompt:
        yield Gap(
            f"{agent.name} uses a prompt that is stored at OpenAI. Such a prompt can bring hosted "
            "tools, so experiments leave it out.",
            "Scan a clone that has the prompt's text as `instructions`, and its tools as `tools`.",
            hides=True,
        )
    if is_instance(agent, "agents.sandbox.sandbox_agent:SandboxAgent"):
        yield Gap(
            f"{agent.name} works in a sandbox, which experiments do not start.",
            "Scan a plain Agent that has function tools in place of the sandbox's.",
            hides=True,
        )
    for link in links:
        if not targets(link):
            yield Gap(
                f"The code of {link.tool_name} does not tell which agents it leads to.",
                "Make one `handoff(agent)` for each of them.",
                hides=True,
            )
