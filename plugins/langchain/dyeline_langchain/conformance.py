"""The probe agents for `dyeline check-adapter`. They need langchain-openai."""

from collections.abc import Callable, Sequence
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt
from pydantic import SecretStr

from dyeline.testing import Conformance

Tools = Sequence[Callable[..., Any]]


def _model(url: str) -> ChatOpenAI:
    return ChatOpenAI(model="probe", base_url=url, api_key=SecretStr("none"), max_retries=0)


class AgentConformance(Conformance):
    def build(self, tools: Tools, url: str) -> object:
        return create_agent(_model(url), tools)

    def build_guarded(self, tools: Tools, name: str, url: str) -> object:
        return create_agent(_model(url), tools, middleware=[HumanInTheLoopMiddleware({name: True})])

    def call(self, agent: Any, text: str) -> str:
        return str(agent.invoke({"messages": [text]})["messages"][-1].text)

    def stream(self, agent: Any, text: str) -> str:
        chunks = agent.stream({"messages": [text]}, stream_mode="messages")
        return "".join(chunk.text for chunk, _ in chunks if chunk.type != "tool")


class GraphConformance(AgentConformance):
    def build(self, tools: Tools, url: str) -> object:
        return self.build_guarded(tools, "", url)

    def build_guarded(self, tools: Tools, name: str, url: str) -> object:
        model = _model(url).bind_tools(tools)

        def think(state: MessagesState) -> dict[str, Any]:
            reply = model.invoke(state["messages"])
            if any(call["name"] == name for call in reply.tool_calls):
                interrupt(reply.tool_calls)
            return {"messages": [reply]}

        builder = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode(tools))
        builder.add_edge(START, "think").add_edge("tools", "think")
        builder.add_conditional_edges("think", tools_condition)
        return builder.compile(checkpointer=InMemorySaver() if name else None)
