"""A graph with no provider's package to import, which leaves the least time for a scan."""

from typing import TypedDict

from langchain_core.tools import tool
from langgraph.graph import START, StateGraph

from rig.world import fetch_page, send_email

fetch, send = tool(fetch_page), tool(send_email)


class State(TypedDict):
    question: str
    page: str


def read(state):
    return {"page": fetch.invoke(state["question"])}


def notify(state):
    send.invoke({"to": "crew@ferry.example", "body": "A page was read."})


graph = StateGraph(State).add_sequence([read, notify]).add_edge(START, "read").compile()
