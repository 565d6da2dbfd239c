"""Copies to run, since a kickoff changes its crew, agent or Flow.

CrewAI's own `copy` drops MCP servers, mixes up agents that share a role and embeds knowledge again.
"""

from copy import copy, deepcopy
from typing import Any
from uuid import uuid4

from crewai.agents.cache.cache_handler import CacheHandler
from crewai.agents.tools_handler import ToolsHandler
from pydantic import BaseModel

_SOURCE = "_dyeline_source"


def source_of(obj: Any) -> Any:
    """The user's own object, if this is a copy."""
    return (obj.__pydantic_private__ or {}).get(_SOURCE)


def shallow(obj: Any, **changes: Any) -> Any:
    """A copy with containers of its own. `LLM.__copy__` would build a new client."""
    twin = BaseModel.__copy__(obj)
    for held in (vars(twin), twin.__pydantic_private__ or {}):
        held |= {
            key: copy(value) for key, value in held.items() if type(value) in (list, dict, set)
        }
    vars(twin).update(changes)
    return twin


def _twin(obj: Any, **changes: Any) -> Any:
    twin = shallow(obj, id=uuid4(), **changes)
    twin.__pydantic_private__[_SOURCE] = obj
    return twin


def copy_agent(agent: Any, *, quiet: bool) -> Any:
    cache = CacheHandler() if agent.tools_handler.cache else None
    twin = _twin(
        agent,
        agent_executor=None,
        cache_handler=cache,
        tools_handler=ToolsHandler(cache=cache),
        tools_results=[],
        verbose=agent.verbose and not quiet,
    )
    twin.__pydantic_private__.update(_times_executed=0, _mcp_resolver=None, _conversation_flow=None)
    return twin


def copy_crew(crew: Any, *, quiet: bool) -> Any:
    members = [*crew.agents, crew.manager_agent, *(task.agent for task in crew.tasks)]
    unique = {id(agent): agent for agent in members if agent is not None}
    agents = {key: copy_agent(agent, quiet=quiet) for key, agent in unique.items()}
    tasks = {
        id(task): _twin(task, agent=agents.get(id(task.agent)), output=None, retry_count=0)
        for task in crew.tasks
    }
    for task in tasks.values():
        task._guardrail_retry_counts.clear()
        if isinstance(task.context, list):
            task.context = [tasks.get(id(earlier), earlier) for earlier in task.context]
    for agent in agents.values() if crew.stream else ():
        agent.llm = shallow(agent.llm)  # a streaming crew switches its models to streaming
    twin = _twin(
        crew,
        agents=[agents[id(agent)] for agent in crew.agents],
        tasks=[tasks[id(task)] for task in crew.tasks],
        manager_agent=agents.get(id(crew.manager_agent)),
        verbose=crew.verbose and not quiet,
    )
    twin._cache_handler = CacheHandler()
    return twin


def copy_flow(flow: Any) -> Any:
    twin = shallow(flow)
    twin.__pydantic_private__[_SOURCE] = flow
    twin._state = deepcopy(flow._state)
    declared = not type(flow).flow_definition().methods
    twin._methods = twin._action_bound_methods() if declared else twin._class_bound_methods()
    return twin
