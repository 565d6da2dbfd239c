"""The map of a graph."""

from typing import Literal, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

import dyeline
from rig.calls import flow
from rig.world import bodies_run, fetch_page, send_email

fetch, send = tool(fetch_page), tool(send_email)


def edges(found, kind):
    return {(edge.source, edge.target) for edge in found.edges if edge.kind == kind}


def node(found, name):
    return next(one for one in found.nodes if one.id == name)


def test_roles_branches_tools_and_channels():
    @tool
    def read_file(path: str) -> str:
        """Read a local file."""

    @tool
    def http_request(url: str) -> str:
        """Send an HTTP request."""

    builder = StateGraph(MessagesState).add_node(
        "plan", lambda _: {"messages": [AIMessage("done")]}
    )
    builder.add_node("in", ToolNode([read_file])).add_node("out", ToolNode([http_request]))
    builder.add_edge(START, "plan").add_edge("in", "plan").add_edge("out", "plan")
    builder.add_conditional_edges(
        "plan", lambda _: "end", {"read": "in", "send": "out", "end": END}
    )
    found = dyeline.discover_sync(builder.compile())

    assert found.entry == ("plan",)
    roles = {"plan": "router", "in": "tool_node", "out": "tool_node", "state:messages": "state"}
    assert {one.id: one.role for one in found.nodes} == roles
    assert {
        (edge.source, edge.target, edge.conditional, edge.branch_label)
        for edge in found.edges
        if edge.kind == "delegates_to"
    } == {
        ("plan", "in", True, "read"),
        ("plan", "out", True, "send"),
        ("in", "plan", False, None),
        ("out", "plan", False, None),
    }
    assert edges(found, "uses_tool") == {("in", "read_file"), ("out", "http_request")}
    assert edges(found, "accesses_data") >= {
        ("read_file", "state:messages"),
        ("state:messages", "http_request"),
    }
    leak = flow(found, "read_file", "http_request")
    assert leak.path == ("read_file", "state:messages", "http_request")
    assert (leak.kind, leak.severity, leak.status) == ("data_exfiltration", "critical", "possible")


def test_subgraphs_are_expanded_and_their_order_counts(server):
    def pipeline(*order):
        tools = {"reader": fetch, "mailer": send}
        nodes = [(name, create_agent(ChatOpenAI(model="m"), [tools[name]])) for name in order]
        return StateGraph(MessagesState).add_sequence(nodes).add_edge(START, order[0]).compile()

    found = dyeline.discover_sync(pipeline("reader", "mailer"))
    assert (node(found, "mailer").role, node(found, "mailer/tools").parent) == (
        "subgraph",
        "mailer",
    )
    assert {one.sink for one in found.flows} == {"fetch_page", "send_email"}
    assert {one.sink for one in dyeline.discover_sync(pipeline("mailer", "reader")).flows} == {
        "fetch_page"
    }
    assert (server.requests, bodies_run()) == ([], [])


class Job(TypedDict):
    query: str
    page: str
    draft: str


def test_routers_with_no_path_map_commands_and_guards():
    def route(state):
        return "review" if state["page"] else END

    def start(state):
        return Command(goto="read")

    def review(state) -> Command[Literal["mail"]]:
        interrupt("May I?")
        return Command(goto="mail")

    def anywhere(state):
        return Command(goto=state["draft"])

    builder = StateGraph(Job).add_node(start).add_node(review).add_node(anywhere)
    builder.add_node("read", lambda state: {"page": fetch.invoke(state["query"])})
    builder.add_node(
        "mail", lambda state: send.invoke({"to": "crew", "body": state["page"]}) and None
    )
    found = dyeline.discover_sync(
        builder.add_edge(START, "start").add_conditional_edges("read", route).compile()
    )

    everywhere = {("anywhere", name) for name in ("start", "review", "anywhere", "read", "mail")}
    assert (
        edges(found, "delegates_to")
        == {("start", "read"), ("read", "review"), ("review", "mail")} | everywhere
    )
    assert node(found, "review").role == "guard"
    assert edges(found, "uses_tool") == {("read", "fetch_page"), ("mail", "send_email")}
    assert flow(found).path == ("fetch_page", "state:page", "send_email")


def test_keys_that_the_code_does_not_tell_are_declared_and_learnt():
    def compose(given):
        return dict(draft=given["query"].upper())  # noqa: C408

    def clear(state):
        return {"page": state.get("draft")}

    def murky(state):
        return compose(state)

    found = dyeline.discover_sync(
        StateGraph(Job).add_sequence([murky, clear]).add_edge(START, "murky").compile()
    )
    assert (node(found, "clear").reads, node(found, "clear").writes) == (("draft",), ("page",))
    assert (node(found, "murky").reads, node(found, "murky").writes) == (("query",), ("draft",))
    (gap,) = found.gaps
    assert "murky" in gap.what
    assert "clear" not in gap.what


def test_tools_that_only_a_run_shows_join_the_map():
    def think(state):
        @tool
        def delete_file(path: str) -> str:
            """Delete a file."""

        return {
            "messages": [ChatOpenAI(model="m").bind_tools([delete_file]).invoke(state["messages"])]
        }

    found = dyeline.discover_sync(
        StateGraph(MessagesState).add_node(think).add_edge(START, "think").compile()
    )
    assert [(one.name, one.kind, one.traits) for one in found.tools] == [
        ("delete_file", "function", {"destructive", "mutates"})
    ]


def test_only_the_approvals_own_node_is_a_guard():
    approval = HumanInTheLoopMiddleware({"send_email": True})
    agent = create_agent("openai:m", [fetch_page, send_email], middleware=[approval])
    guards = [node.id for node in dyeline.discover_sync(agent).nodes if node.role == "guard"]
    assert guards == ["HumanInTheLoopMiddleware.after_model"]
