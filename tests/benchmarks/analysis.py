"""Maps one ToolNode of many tools and analyses its flows: `analysis.py dyeline|ziran TOOLS`.

`analysis` is the step from the tools' names and the graph to the list of flows, and for dyeline it
includes guessing the traits. `all` adds reading the graph.
"""

import asyncio
import json
import sys
import time

import generated
from langchain_core.tools import StructuredTool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

COMMON = "read_file write_file http_request send_email shell_execute sql_query web_search fetch_url"


def build(count):
    names = [*COMMON.split(), *generated.names(count)][:count]
    tools = ToolNode([StructuredTool.from_function(generated.function(name)) for name in names])
    builder = StateGraph(MessagesState).add_node("plan", lambda state: None).add_node(tools)
    builder.add_edge(START, "plan").add_edge("tools", "plan")
    return builder.add_conditional_edges("plan", tools_condition).compile()


def dyeline(graph):
    from attrs import evolve

    from dyeline import discover_sync
    from dyeline.flows.analysis import possible_flows
    from dyeline.flows.atlas import Atlas
    from dyeline.flows.layout import Layout
    from dyeline.flows.traits import guess

    began = time.perf_counter()
    discover_sync(graph)
    whole = time.perf_counter() - began
    atlas = Atlas()
    atlas.meet(graph, "main")
    topology = atlas.topology()
    began = time.perf_counter()
    tools = [
        evolve(tool, traits=guess(evolve(tool, traits=frozenset()))) for tool in topology.tools
    ]
    assert possible_flows(Layout(evolve(topology, tools=tuple(tools))))[0]
    return whole, time.perf_counter() - began


def ziran(graph):
    from ziran.application.agent_scanner.scanner import AgentScanner
    from ziran.application.knowledge_graph.chain_analyzer import ToolChainAnalyzer
    from ziran.infrastructure.adapters.langgraph_adapter import LangGraphAdapter

    scanner = AgentScanner(LangGraphAdapter(graph))
    began = time.perf_counter()
    asyncio.run(scanner._discover_and_map_capabilities())
    mapped = time.perf_counter()
    assert ToolChainAnalyzer(scanner.graph).analyze()
    return time.perf_counter() - began, time.perf_counter() - mapped


whole, analysis = {"dyeline": dyeline, "ziran": ziran}[sys.argv[1]](build(int(sys.argv[2])))
print(json.dumps({"all": whole, "analysis": analysis}))
