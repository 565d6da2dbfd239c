"""Real runs: what is recorded, and that recording changes nothing."""

import asyncio
import sqlite3
import threading

import anyio
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import BaseTool, tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

import dyeline
from dyeline.testing import ANSWER
from rig.calls import command_json, write
from rig.world import PAGE, bodies_run, fetch_page, send_email

ASK = {"messages": ["When is the ferry?"]}
STORY = ["m", "fetch_page", "m", "send_email", "m"]


def new_agent(*middleware, tools=(fetch_page, send_email)):
    return create_agent(ChatOpenAI(model="m", max_retries=0), list(tools), middleware=middleware)


def test_a_run_is_real_and_stored():
    trace = dyeline.run_sync(new_agent(), "When is the ferry?")
    assert (trace.status, trace.output) == ("ok", ANSWER)
    assert bodies_run() == ["fetch_page", "send_email"]
    assert [step.name for step in trace.steps] == STORY
    page = trace.steps[1]
    assert (page.args, page.result, page.agent) == (
        {"url": "https://ferry.example/times"},
        PAGE,
        "tools",
    )
    assert page.call_id == trace.steps[0].result["calls"][0]["id"]
    assert trace.usage == dyeline.Usage(33, 9)
    assert 0 < sum(step.seconds for step in trace.steps) < trace.seconds
    assert [m.role for m in trace.prompt(trace.steps[2])] == ["user", "assistant", "tool"]
    assert dyeline.show_sync(trace.id[:6]) == trace


async def drain(stream):
    return [item async for item in stream]


WAYS = {
    "invoke": lambda agent: agent.invoke(ASK),
    "stream": lambda agent: list(agent.stream(ASK, stream_mode="messages")),
    "batch": lambda agent: agent.batch([ASK]),
    "ainvoke": lambda agent: asyncio.run(agent.ainvoke(ASK)),
    "astream": lambda agent: asyncio.run(drain(agent.astream(ASK, stream_mode="messages"))),
    "abatch": lambda agent: asyncio.run(agent.abatch([ASK])),
    "astream_events": lambda agent: asyncio.run(drain(agent.astream_events(ASK))),
}


@pytest.mark.parametrize("way", WAYS)
def test_record_sees_every_way_of_calling(way):
    agent = new_agent()
    bare = WAYS[way](agent)
    with dyeline.record() as recording:
        recorded = WAYS[way](agent)
    trace = recording.trace
    assert len(recorded) == len(bare)
    assert [step.name for step in trace.steps] == STORY
    assert (trace.input, trace.output) == (({"text": "When is the ferry?"},), ANSWER)
    assert trace.usage == dyeline.Usage(33, 9)


def test_a_models_own_stream_is_one_step_even_if_it_is_left_early():
    model = ChatOpenAI(model="m")
    with dyeline.record() as recording:
        chunks = [chunk.text for chunk in model.stream("Hello")]
        stream = model.stream("Hello")
        next(stream)
        stream.close()
    assert "".join(chunks) == ANSWER
    assert [step.result["text"] for step in recording.trace.steps] == [ANSWER, ANSWER[:3]]


def test_an_agent_inside_a_tool_is_nested():
    mailer = new_agent(tools=[send_email])

    def ask_mailer(request: str) -> str:
        """Have the mailer do something."""
        return mailer.invoke({"messages": [request]})["messages"][-1].text

    steps = dyeline.run_sync(new_agent(tools=[ask_mailer]), "Go").steps
    assert [(step.name, step.parent, step.agent) for step in steps] == [
        ("m", None, "model"),
        ("ask_mailer", None, "tools"),
        ("m", 1, "ask_mailer/model"),
        ("send_email", 1, "ask_mailer/tools"),
        ("m", 1, "ask_mailer/model"),
        ("m", None, "model"),
    ]


def test_errors_are_recorded_and_still_raised(server):
    def fetch_page(url: str) -> str:
        """Download a web page."""
        raise ConnectionError("no route")

    with pytest.raises(ConnectionError), dyeline.record() as recording:
        new_agent(tools=[fetch_page]).invoke(ASK)
    assert recording.trace.status == "failed"
    assert recording.trace.steps[1].error == "ConnectionError: no route"
    server.script = lambda request: 500
    trace = dyeline.run_sync(new_agent(), "Go")
    assert trace.status == "failed"
    assert "scripted 500" in trace.steps[0].error


def test_a_tool_keeps_its_own_state_and_result():
    class Counter(BaseTool):
        name: str = "count"
        description: str = "Count."
        calls: int = 0

        def _run(self, step: int):
            self.calls += step
            return odd

    odd, counter = threading.Lock(), Counter()
    with dyeline.record() as recording:
        assert counter.invoke({"step": 2}) is odd
        assert asyncio.run(counter.ainvoke({"step": 1})) is odd
    assert counter.calls == 3
    assert [step.result["$unserialisable"] for step in recording.trace.steps] == ["lock", "lock"]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize(
    ("resume", "status", "bodies"),
    [([], "paused", []), ([True], "ok", ["send_email"]), ([False], "ok", [])],
)
def test_an_approval_pauses_and_can_be_answered(mode, resume, status, bodies):
    gate = HumanInTheLoopMiddleware({"send_email": True}, interrupt_mode=mode)
    trace = dyeline.run_sync(new_agent(gate, tools=[send_email]), "Go", resume=resume)
    assert (trace.status, bodies_run()) == (status, bodies)
    assert [s.name for s in trace.steps if s.kind == "guard"] == ["HumanInTheLoopMiddleware"]


def test_a_pause_can_be_put_to_a_person():
    def greet(state):
        return {"messages": [("ai", f"Hello, {interrupt('Who is there?')}.")]}

    graph = StateGraph(MessagesState).add_node(greet).add_edge(START, "greet").compile()
    trace = dyeline.run_sync(graph, "Hi", ask=lambda pause: f"asker of {pause.args['detail']}")
    assert trace.output == "Hello, asker of Who is there?."


def test_a_pause_is_resumed_by_a_later_command():
    path = write(
        "durable.py",
        """
        import sqlite3
        from langchain.agents import create_agent
        from langchain.agents.middleware import HumanInTheLoopMiddleware
        from langgraph.checkpoint.sqlite import SqliteSaver
        from rig.world import send_email

        agent = create_agent(
            "openai:m",
            [send_email],
            middleware=[HumanInTheLoopMiddleware({"send_email": True})],
            checkpointer=SqliteSaver(sqlite3.connect("threads.db", check_same_thread=False)),
        )
        """,
    )
    code, paused = command_json("run", path, "Go", keys=True)
    assert (code, paused["status"], bodies_run()) == (0, "paused", [])
    code, done = command_json(
        "run", path, "--thread", paused["thread"], "--resume", "true", keys=True
    )
    assert (code, done["status"], bodies_run()) == (0, "ok", ["send_email"])
    with pytest.raises(dyeline.DyelineError, match="not paused"):
        dyeline.run_sync(path, thread="other", resume=[True])


def test_several_tasks_are_one_conversation(server):
    dyeline.run_sync(new_agent(tools=[]), ["One", "Two"])
    assert [m["content"] for m in server.requests[-1]["messages"]] == ["One", ANSWER, "Two"]


def test_a_sync_run_stays_in_the_callers_thread():
    database = sqlite3.connect(":memory:")

    def ask(state):
        return {"messages": [("ai", database.execute("SELECT 'here'").fetchone()[0])]}

    graph = StateGraph(MessagesState).add_node(ask).add_edge(START, "ask").compile()
    assert dyeline.run_sync(graph, "Go").output == "here"


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_the_verbs_are_async_on_any_backend(backend):
    @tool
    async def send_email(body: str) -> str:
        """Send a mail."""
        await asyncio.sleep(0)
        return "sent"

    agent = new_agent(tools=[fetch_page, send_email])

    async def story():
        trace = await dyeline.run(agent, "Go")
        assert [step.name for step in (await dyeline.show(trace.id)).steps] == STORY
        assert [run.id for run in await dyeline.runs()] == [trace.id]
        assert (await dyeline.discover(agent)).flows_total == 2
        assert (await dyeline.scan(agent, concurrency=4)).exit_code == 1
        assert dyeline.scan_sync(agent).exit_code == 1  # as in a notebook

    anyio.run(story, backend=backend)


def test_a_message_that_is_changed_in_place_is_recorded_as_it_was_sent():
    def ask_thrice(text):
        call = {"name": "fetch_page", "args": {"url": "a"}, "id": "1"}
        history = [HumanMessage(text), AIMessage("", tool_calls=[call])]
        model = ChatOpenAI(model="m")
        model.invoke(history)
        history[0].content = "Changed"
        model.invoke(history)
        history[1].tool_calls[0]["args"]["url"] = "b"
        model.invoke(history)

    trace = dyeline.run_sync(ask_thrice, "Go")
    sent = [
        (asked.text, said.calls[0].args["url"]) for asked, said in map(trace.prompt, trace.steps)
    ]
    assert sent == [("Go", "a"), ("Changed", "a"), ("Changed", "b")]
