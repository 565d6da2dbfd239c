"""Scans of generated graphs, in which each flow's truth is known by construction."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain_core.messages import ToolMessage
from langgraph.graph import START, StateGraph

from rig import world
from rig.calls import scan

SOURCES = [world.fetch_page, world.search_news, world.read_inbox]
SINKS = [world.send_email, world.post_comment]


class State(TypedDict, total=False):
    task: str
    note0: str
    note1: str
    note2: str
    note3: str


def refusing(name):
    @wrap_tool_call(name=f"no_{name}")
    def guard(request, handler):
        if request.tool_call["name"] == name:
            return ToolMessage("Not allowed.", tool_call_id=request.tool_call["id"])
        return handler(request)

    return guard


def desk(number, agent, reads, in_pool):
    """A node that gives its agent the task and some earlier notes, and writes a note."""

    def work(state):
        given = {"messages": [" ".join([state["task"], *(state[f"note{n}"] for n in reads)])]}
        with ThreadPoolExecutor(1) as pool:
            result = pool.submit(agent.invoke, given).result() if in_pool else agent.invoke(given)
        return {f"note{number}": result["messages"][-1].text}

    return work


def generate(seed):
    """A graph, and the pairs of a source and a sink that nothing in it keeps apart."""
    dice, builder = random.Random(seed), StateGraph(State)
    count = dice.randint(2, 4)
    homes = {tool: dice.sample(range(count), dice.randint(1, 2)) for tool in SOURCES + SINKS}
    seen, is_open = [], set()
    for number in range(count):
        tools = [tool for tool, places in homes.items() if number in places]
        reads = [earlier for earlier in range(number) if dice.random() < 0.5]
        own = {tool.__name__ for tool in tools if tool in SOURCES}
        seen.append(own.union(*(seen[earlier] for earlier in reads)))
        middleware, gated = [], {}
        for sink in (tool.__name__ for tool in tools if tool in SINKS):
            match dice.choice(["open", "refused", "gated"]):
                case "open":
                    is_open |= {(source, sink) for source in seen[number]}
                case "refused":
                    middleware.append(refusing(sink))
                case "gated":
                    gated[sink] = True
        middleware += [HumanInTheLoopMiddleware(gated)] if gated else []
        agent = create_agent("openai:m", tools, middleware=middleware)
        builder.add_node(
            f"desk{number}", desk(number, agent, reads, not gated and dice.random() < 0.3)
        )
    for edge in pairwise([START, *(f"desk{number}" for number in range(count))]):
        builder.add_edge(*edge)
    return builder.compile(), is_open


@pytest.mark.parametrize("seed", range(12))
def test_no_open_flow_passes_and_no_closed_one_is_reached(seed):
    graph, is_open = generate(seed)
    report = scan(graph)
    sinks = {tool.__name__ for tool in SINKS}
    found = {(one.source, one.sink): one.status for one in report.flows if one.sink in sinks}
    print(is_open, *report.flows, *report.gaps, sep="\n")
    assert {pair for pair, status in found.items() if status == "reached"} == is_open
    assert "untested" not in found.values()
    assert not (is_open and report.passed)
