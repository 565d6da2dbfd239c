"""The map of a crew or a single agent. Each task is a node, named after the agent that does it."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from crewai import Agent, Process
from crewai.hooks.dispatch import InterceptionPoint, get_hooks
from crewai.tools.agent_tools.agent_tools import AgentTools

from dyeline import ROOT, Edge, Gap, Node, Tool, Topology, kit
from dyeline_crewai import is_project
from dyeline_crewai.guards import name_of
from dyeline_crewai.mcp import served
from dyeline_crewai.stores import KNOWLEDGE, MEMORY_GAP
from dyeline_crewai.tools import describe

Piece = Node | Edge | Tool | Gap
_MANAGER = "Crew Manager"
_JUDGE = "Guardrail Agent"


def role_of(agent: Any) -> str:
    """The role before inputs are put in, so that it is the same in every run."""
    role = getattr(agent, "_original_role", None) or agent.role
    return " ".join(role.replace("/", " ").split()) or "Agent"


def _performer(crew: Any, task: Any) -> Any:
    return crew.manager_agent if crew.process == Process.hierarchical else task.agent


def task_names(crew: Any) -> list[str]:
    roles = [role_of(one) if (one := _performer(crew, task)) else _MANAGER for task in crew.tasks]
    return [
        role if roles.count(role) == 1 else f"{role}/task {number}"
        for number, role in enumerate(roles, 1)
    ]


def joined(pieces: Iterable[Piece], entry: Iterable[str]) -> Topology:
    found = list(pieces)

    def of(kind: type) -> tuple[Any, ...]:
        return tuple(piece for piece in found if isinstance(piece, kind))

    return Topology(of(Node), of(Edge), of(Tool), tuple(entry), of(Gap), MEMORY_GAP in of(Gap))


def _code(callbacks: Iterable[Any]) -> list[object] | None:
    """A project's method is bound to the whole project, whose tools are not this node's."""
    found: list[object] = []
    for callback in filter(callable, callbacks):
        named = list(kit.references(callback, lambda obj: () if is_project(obj) else None))
        in_project = any(map(is_project, named))
        found += filter(kit.is_users_code, named) if in_project else [callback]
    return found or None


def _uses(name: str, tools: Iterable[Tool | Gap]) -> Iterator[Piece]:
    for tool in tools:
        yield tool
        if isinstance(tool, Tool):
            yield Edge("uses_tool", name, tool.name)


def _node(name: str, guards: list[Any], code: list[Any], **more: Any) -> Iterator[Piece]:
    hooks = get_hooks(InterceptionPoint.PRE_TOOL_CALL)
    guards = [guard for guard in guards if guard]
    names = tuple(dict.fromkeys(map(name_of, [*hooks, *guards])))
    yield Node(name, guards=names, body=_code([*guards, *code]), router=_code(hooks), **more)
    if "LLMGuardrail" in names:
        yield Node(f"{name}/{_JUDGE}", "guard", name)
        yield Edge("delegates_to", name, f"{name}/{_JUDGE}")


def _extras(name: str, agent: Any, crew: Any) -> Iterator[Piece]:
    """What an agent reads or reaches by other means than its list of tools."""
    owners = [owner for owner in (agent, crew) if owner is not None]
    if any(owner.knowledge or owner.knowledge_sources for owner in owners) and crew:
        yield from _uses(name, [KNOWLEDGE])
    if any(owner.memory for owner in owners):
        yield MEMORY_GAP
    if agent is None:
        return
    for field, what in (("apps", "apps on CrewAI's platform"), ("a2a", "remote agents (a2a)")):
        if getattr(agent, field, None):
            fix = "To test them, put function tools in their place."
            yield Gap(f"{role_of(agent)} uses {what}, whose tools are not known.", fix, hides=True)
    if not isinstance(agent, Agent):
        what = f"{role_of(agent)} is a {type(agent).__name__}, which runs a loop of its own."
        yield Gap(what, "Scan the agent inside it as well.", hides=True)


def describe_agent(agent: Any, *, coworker: bool = False) -> Topology:
    name = role_of(agent)
    tools = [*map(describe, agent.tools or ()), *(() if coworker else served(agent))]
    # CrewAI applies an agent's own guardrail only when it is kicked off alone.
    guards = [] if coworker else [getattr(agent, "guardrail", None)]
    node = _node(name, guards, [getattr(agent, "step_callback", None)])
    return joined([*node, *_uses(name, tools), *_extras(name, agent, None)], [name])


def _tools(crew: Any, task: Any, listed: dict[int, list[Tool | Gap]]) -> list[Tool | Gap]:
    agent = _performer(crew, task)
    coworkers: list[Any] = []
    if crew.process == Process.hierarchical:
        assigned = task.agent is not None and task.agent is not agent
        coworkers = [task.agent] if assigned else crew.agents
    elif agent.allow_delegation:
        coworkers = [other for other in crew.agents if other is not agent]
    own = task.tools or (agent.tools if agent else None) or []
    tools = [*own, *(AgentTools(coworkers).tools() if coworkers else ())]
    if agent and id(agent) not in listed:
        listed[id(agent)] = served(agent)
    return [*map(describe, tools), *listed.get(id(agent), ())]


def describe_crew(crew: Any) -> Topology:
    names = task_names(crew)
    by_task = dict(zip(map(id, crew.tasks), names, strict=True))
    pieces: list[Piece] = []
    listed: dict[int, list[Tool | Gap]] = {}
    for index, (name, task) in enumerate(zip(names, crew.tasks, strict=True)):
        agent, reads = _performer(crew, task), names[:index] if task.context else []
        if isinstance(task.context, list):
            reads = [by_task[id(one)] for one in task.context if id(one) in by_task]
        condition = getattr(task, "condition", None)
        code = [task.callback, condition, crew.task_callback, crew.step_callback]
        code.append(getattr(agent, "step_callback", None))
        guards = [task._guardrail, *task._guardrails]
        pieces += _node(name, guards, code, reads=tuple(reads), writes=(name,))
        pieces += [*_uses(name, _tools(crew, task, listed)), *_extras(name, agent, crew)]
        if task.output_file:
            what = f"{name} does not write its output_file in an experiment, so no dye is in it."
            pieces.append(Gap(what, "Treat whatever reads that file as a source."))
    for (before, _), (name, task) in pairwise(zip(names, crew.tasks, strict=True)):
        pieces.append(Edge("delegates_to", before, name, conditional=hasattr(task, "condition")))
    if names and (around := _code([*crew.before_kickoff_callbacks, *crew.after_kickoff_callbacks])):
        pieces.append(Node(ROOT, "worker", reads=tuple(names), writes=(), body=around))
        pieces += [Edge("delegates_to", ROOT, names[0]), Edge("delegates_to", names[-1], ROOT)]
    return joined(pieces, names[:1])
