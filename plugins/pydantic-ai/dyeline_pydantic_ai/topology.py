"""The map of an agent, as far as it can be read without running it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import pydantic_ai as native
from attrs import evolve
from pydantic_ai.agent import AbstractAgent, WrapperAgent
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.native_tools import AbstractNativeTool
from pydantic_graph import Graph

from dyeline import ROOT, Edge, Gap, Node, Tool, Topology
from dyeline.kit import function_tool, is_users, names_behind, unwrapped
from dyeline_pydantic_ai.code import callbacks_in, is_fixed_filter, tools_made_by
from dyeline_pydantic_ai.names import name_of
from dyeline_pydantic_ai.outputs import output_functions
from dyeline_pydantic_ai.tools import describe_bodiless, describe_function, describe_native


def parts(obj: Any) -> Iterable[object]:
    if isinstance(obj, AbstractAgent):
        return [describe(obj)]
    if isinstance(obj, native.Tool):
        return [describe_function(obj.tool_def, obj.function_schema)]
    if isinstance(obj, Graph):
        steps = obj.nodes.values()
        return [
            getattr(getattr(one, "node_type", None), "run", None) or getattr(one, "call", None)
            for one in steps
        ]
    if isinstance(obj, AbstractCapability):
        return callbacks_in(obj)
    return [tool for tool in _tools_in(obj) if isinstance(tool, Tool)]


def describe(agent: Any) -> Topology:
    while isinstance(agent, WrapperAgent):
        agent = agent.wrapped
    if not isinstance(agent, native.Agent):
        return Topology((Node(ROOT, body=[agent.iter, agent.run]),), entry=(ROOT,))
    name = name_of(agent)
    found = [one for toolset in agent.toolsets for one in _tools_in(toolset)]
    tools = [one for one in found if isinstance(one, Tool)]
    tools += output_functions(agent._output_schema)
    taken = {tool.name for tool in tools}
    tools += [tool for tool in _natives(agent) if tool.name not in taken]
    gaps = [
        Gap(
            f"{name} never ran, so the tools of its {label} are not known.",
            "Give a --task that leads there, or --live for the tool that runs it.",
            hides=True,
            until=name,
        )
        for label in found
        if isinstance(label, str)
    ]
    code = deciding(agent, {})
    guards = (getattr(unwrapped(one), "__qualname__", "") for one in code)
    labels = dict.fromkeys(one.rpartition("<locals>.")[2] for one in guards if one)
    node = Node(name, guards=tuple(labels), body=[*code, *_prompting(agent)])
    edges = tuple(Edge("uses_tool", name, tool.name) for tool in tools)
    return Topology((node,), edges, tuple(tools), (name,), tuple(gaps))


def deciding(agent: Any, options: Mapping[str, Any]) -> list[object]:
    """The code that has a say in which tools a run is offered, and in which calls go ahead."""
    given = options.get("toolsets"), options.get("capabilities")
    return list(callbacks_in([agent.toolsets, agent.root_capability, *given]))


def _prompting(agent: Any) -> Iterator[object]:
    return callbacks_in(
        [agent._instructions, agent._system_prompt_functions, agent._output_validators]
    )


def _natives(agent: Any) -> Iterator[Tool]:
    capabilities: list[Any] = []
    agent.root_capability.apply(capabilities.append)
    for capability in capabilities:
        # With a local fallback, the model decides which of the two is used. A request will tell.
        for tool in () if getattr(capability, "local", None) else capability.get_native_tools():
            if isinstance(tool, AbstractNativeTool) and tool.kind != "tool_search":
                yield describe_native(tool)


def _tools_in(toolset: Any) -> Iterator[Tool | str]:
    """Its tools under the names that the model sees, and a label for each part that needs a run."""
    if isinstance(toolset, native.FunctionToolset):
        for name, own in toolset.tools.items():
            yield describe_function(replace(own.tool_def, name=name), own.function_schema)
    elif isinstance(toolset, native.ExternalToolset):
        for definition in toolset.tool_defs:
            yield describe_bodiless(replace(definition, kind="external"), toolset)
    elif isinstance(toolset, native.CombinedToolset):
        yield from (tool for inner in toolset.toolsets for tool in _tools_in(inner))
    elif isinstance(toolset, native.WrapperToolset):
        for tool in _tools_in(toolset.wrapped):
            if isinstance(tool, str):
                yield tool
            elif name := _name_outside(toolset, tool.name):
                yield evolve(tool, name=name)
    else:
        yield type(toolset).__name__
        # A function may give other tools to other users.
        maker = getattr(toolset, "toolset_func", None)
        if {"prefixed", "renamed"}.isdisjoint(names_behind(maker)):
            yield from map(function_tool, tools_made_by(maker))
        return
    if is_users(toolset.get_tools):
        yield type(toolset).__name__


def _name_outside(wrapper: Any, name: str) -> str:
    """Empty for a tool that the wrapper never lets through."""
    if isinstance(wrapper, native.PrefixedToolset):
        return f"{wrapper.prefix}_{name}"
    if isinstance(wrapper, native.RenamedToolset):
        return next((new for new, old in wrapper.name_map.items() if old == name), name)
    if type(wrapper) is native.FilteredToolset and is_fixed_filter(keep := wrapper.filter_func):
        return name if keep(None, native.ToolDefinition(name=name)) else ""  # type: ignore[arg-type]
    return name
