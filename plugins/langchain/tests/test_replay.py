"""Replays of LangChain agents."""

import datetime
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    ToolRetryMiddleware,
    dynamic_prompt,
)
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain.tools import ToolRuntime
from langchain_core.documents import Document
from langchain_core.embeddings import FakeEmbeddings
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from langgraph_supervisor import create_supervisor
from pydantic import BaseModel

import dyeline
from rig.loop import scripted
from rig.world import bodies_run, fetch_page, mark, send_email


@pytest.fixture
def replayed(server):
    """Record and replay, and insist on the same run with no model call and no body run."""

    def replay(agent, task="Go", **options):
        first = dyeline.run_sync(agent, task, **options)
        assert first.status in ("ok", "paused"), first.error
        server.requests.clear()
        Path("bodies.log").write_text("")
        again = dyeline.replay_sync(first.id, target=agent)
        assert (again.departure, again.output, again.usage) == ("", first.output, first.usage)
        assert (server.requests, bodies_run()) == ([], [])
        return again

    return replay


def agent_with(*tools, **options):
    return create_agent(ChatOpenAI(model="m"), tools or [fetch_page, send_email], **options)


def test_parallel_and_repeated_calls(replayed, server):
    pages = [("fetch_page", {"url": url}) for url in "aab"]
    server.script = scripted(pages, pages)
    assert len(replayed(agent_with()).steps) == 9


def test_streams(replayed):
    agent = agent_with()

    async def streaming(task):
        chunks = agent.astream({"messages": [task]}, stream_mode="messages")
        return "".join([chunk.text async for chunk, _ in chunks])

    replayed(streaming)


@pytest.mark.parametrize("saver", [None, InMemorySaver()])
@pytest.mark.parametrize("resume", [[], [True], [False]])
def test_approvals_and_turns(replayed, saver, resume):
    gate = HumanInTheLoopMiddleware({"send_email": True})
    replayed(agent_with(middleware=[gate], checkpointer=saver), ["One", "Two"], resume=resume)


def test_turns_of_a_graph_that_keeps_nothing(replayed):
    replayed(agent_with(), ["One", "Two"])


def test_a_pause_inside_a_tools_body(replayed):
    def book(seat: str) -> str:
        """Book a seat."""
        mark("book")
        return f"booked for {interrupt('For whom?')}"

    replayed(agent_with(book), resume=["the crew"])
    assert replayed(agent_with(book)).status == "paused"


class Sailing(BaseModel):
    day: datetime.date


def test_every_kind_of_result(replayed):
    def get_sailings():
        """List sailings."""
        return [Sailing(day=datetime.date(2030, 1, 2))]

    @tool(response_format="content_and_artifact")
    def get_documents():
        """List documents."""
        return "one document", [Document("Timetable", metadata={"page": 1})]

    def set_note(runtime: ToolRuntime) -> Command:
        """Keep a note."""
        return Command(
            update={"messages": [ToolMessage("kept", tool_call_id=runtime.tool_call_id)]}
        )

    def get_fare():
        """Give a fare."""
        raise ConnectionError("no route")

    retry = ToolRetryMiddleware(max_retries=1, initial_delay=0, jitter=False)
    replayed(agent_with(get_sailings, get_documents, set_note, get_fare, middleware=[retry]))


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
def test_structured_output(replayed, server, strategy):
    answer = {"day": "2030-01-02"}
    server.script = scripted(
        [("Sailing", answer)] if strategy is ToolStrategy else '{"day": "2030-01-02"}'
    )
    assert replayed(agent_with(response_format=strategy(Sailing))).output == answer


def test_a_retriever(replayed):
    vectors = InMemoryVectorStore.from_texts(["Ferries float."], FakeEmbeddings(size=2))
    chain = vectors.as_retriever() | (lambda found: str(found)) | ChatOpenAI(model="m")  # noqa: PLW0108
    replayed(chain)


def test_a_nested_agent(replayed):
    mailer = agent_with(send_email)

    def ask_mailer(request: str) -> str:
        """Have the mailer do something."""
        return mailer.invoke({"messages": [request]})["messages"][-1].text

    assert "send_email" in [step.name for step in replayed(agent_with(ask_mailer)).steps]


def test_retry_middleware_cannot_swallow_a_miss(server):
    agent = agent_with(middleware=[ToolRetryMiddleware(), ModelRetryMiddleware()])
    first = dyeline.run_sync(agent, "Go")
    server.script = scripted([("send_email", {"to": "other", "body": "text"})])
    again = dyeline.replay_sync(first, target=agent, model="own")
    assert (again.status, bodies_run()) == ("stopped", ["fetch_page", "send_email"])
    assert "was not recorded" in again.error
    assert dyeline.replay_sync(first, target=agent, task="Other").status == "stopped"


def test_a_hosted_tool_is_withheld_from_a_real_model(server):
    first = dyeline.run_sync(agent_with(fetch_page), "Go")
    model = ChatOpenAI(model="m", use_responses_api=False)
    hosted = create_agent(model, [fetch_page, {"type": "web_search"}])
    assert dyeline.replay_sync(first, target=hosted, model="own").status == "ok"
    assert [spec["type"] for spec in server.requests[-1]["tools"]] == ["function"]


def test_what_was_read_from_the_long_term_store(replayed, server):
    store = InMemoryStore()
    store.put(("crew",), "drink", {"likes": "tea"})

    @dynamic_prompt
    def recall(request):
        own = request.runtime.store
        return f"{own.search(('crew',))} {own.get(('crew',), 'drink').value} {own.get(('x',), 'y')}"

    again = replayed(agent_with(middleware=[recall], store=store))
    assert again.messages[0].text.count("tea") == 2


def test_a_supervisors_handoffs(replayed):
    workers = [agent_with(fetch_page, name="reader"), agent_with(send_email, name="mailer")]
    again = replayed(create_supervisor(workers, model=ChatOpenAI(model="m")).compile())
    assert "send_email" in [step.name for step in again.steps]


def test_a_handoff_of_ones_own_that_passes_the_conversation_on(replayed):
    def transfer(runtime: ToolRuntime) -> Command:
        """Hand over to the mailer."""
        mark("transfer")
        done = ToolMessage("Handed over.", tool_call_id=runtime.tool_call_id)
        update = {"messages": [*runtime.state["messages"], done]}
        return Command(goto="mailer", graph=Command.PARENT, update=update)

    builder = StateGraph(MessagesState).add_node("reader", agent_with(fetch_page, transfer))
    builder.add_node("mailer", agent_with(send_email)).add_edge(START, "reader")
    assert "send_email" in [step.name for step in replayed(builder.compile()).steps]


def test_a_call_that_names_another_model(replayed):
    replayed(lambda text: ChatOpenAI(model="m").invoke(text, model="other").text)
