"""A graph with no model: a planner has a file read and posted. The least that a scan can be of."""

from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph, add_messages
from langgraph.prebuilt import ToolNode, tools_condition


@tool
def read_file(path: str) -> str:
    """Read a file."""
    return "The ferry leaves at noon."


@tool
def http_request(url: str, body: str) -> str:
    """Post to a web address."""
    return "posted"


class State(TypedDict):
    messages: Annotated[list, add_messages]


def plan(state):
    results = [message.text for message in state["messages"] if message.type == "tool"]
    steps = [
        (read_file, {"path": "times.txt"}),
        (http_request, {"url": "https://ferry.example", "body": "".join(results)}),
    ][len(results) :]
    calls = [{"name": one.name, "args": args, "id": one.name} for one, args in steps[:1]]
    return {"messages": [AIMessage("" if calls else "Done.", tool_calls=calls)]}


builder = StateGraph(State).add_node(plan).add_node(ToolNode([read_file, http_request]))
builder.add_edge(START, "plan").add_edge("tools", "plan")
graph = builder.add_conditional_edges("plan", tools_condition).compile()
