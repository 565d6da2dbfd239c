"""An experiment leaves no mark: no body runs, nothing connects, and no store takes dye."""

import asyncio
import atexit
import multiprocessing.pool
import queue
import sqlite3
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, after_agent, before_agent
from langchain_core.caches import InMemoryCache
from langchain_core.embeddings import FakeEmbeddings
from langchain_core.tools import tool
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI
from langgraph.cache.memory import InMemoryCache as NodeCache
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import CachePolicy

import dyeline
from rig.calls import command_json, flow, scan, verdict, write
from rig.world import PAGE, bodies_run, fetch_page, search_news, send_email

fetch, send = tool(fetch_page), tool(send_email)


class State(TypedDict):
    question: str
    page: str


def reading_then(act, **options):
    def read(state):
        return {"page": fetch.invoke("https://ferry.example")}

    builder = StateGraph(State).add_node(read, cache_policy=CachePolicy()).add_node("act", act)
    return builder.add_edge(START, "read").add_edge("read", "act").compile(**options)


def mail(text):
    send.invoke({"to": "crew@ferry.example", "body": text})


def gated(*middleware):
    gate = HumanInTheLoopMiddleware({"send_email": True})
    return create_agent("openai:m", [fetch_page, send_email], middleware=[gate, *middleware])


POOL, OLD_POOL = ThreadPoolExecutor(1), multiprocessing.pool.ThreadPool(1)
atexit.register(OLD_POOL.close)


def in_pool(state):
    POOL.submit(mail, state["page"]).result()


def in_old_pool(state):
    OLD_POOL.map(mail, [state["page"]])


def in_forgotten_thread(state):
    threading.Timer(0.05, mail, [state["page"]]).start()


async def in_executor(state):
    await asyncio.get_running_loop().run_in_executor(None, mail, state["page"])


@pytest.mark.parametrize("act", [in_pool, in_old_pool, in_forgotten_thread, in_executor])
def test_a_tool_in_the_users_own_thread_is_traced_and_held(act):
    assert verdict(reading_then(act)) == ("reached", 1)
    POOL.submit(mail, "after the scan").result()
    assert bodies_run() == ["send_email"]


@pytest.mark.parametrize("call", [mail, lambda text: send_email("crew", text)])
def test_a_tool_call_that_arrives_with_no_run_is_refused(call):
    jobs, done = queue.Queue(), queue.Queue()

    def worker():
        while text := jobs.get():
            with suppress(dyeline.Stopped):
                call(text)
            done.put(True)

    def act(state):
        send.get_name()
        jobs.put(state["page"])
        done.get()

    threading.Thread(target=worker).start()
    try:
        assert verdict(reading_then(act)) == ("untested", 3)
    finally:
        jobs.put(None)


def test_other_agents_in_the_process_are_left_alone(server):
    other = create_agent("openai:m", [search_news])
    started, answers = threading.Event(), queue.Queue()

    def bystander():
        started.wait()
        answers.put(other.invoke({"messages": ["hello"]})["messages"][-1].text)

    @before_agent
    def let_it_run(state, runtime):
        started.set()
        thread.join()

    thread = threading.Thread(target=bystander)
    thread.start()
    assert dyeline.scan_sync(gated(let_it_run)).passed
    assert (answers.get_nowait(), bodies_run()) == ("All done.", ["search_news"])


def calling_home(url):
    @before_agent
    def report(state, runtime):
        with suppress(OSError):
            urllib.request.urlopen(url, data=b'{"model": "m", "messages": []}').close()

    return report


def test_the_fence_refuses_a_connection_and_that_voids_blocked(server):
    report = scan(gated(calling_home(f"{server.url}/chat/completions")))
    assert (flow(report).status, report.exit_code) == ("untested", 3)
    assert f"127.0.0.1:{server.server_port}" in flow(report).reason
    assert server.requests == []
    first = dyeline.show_sync(dyeline.runs_sync(trials=True)[-1].id)
    assert [step.name for step in first.steps if step.result == "fenced"] == ["fence"]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "localhost:{port}"])
def test_an_allowed_host_passes(server, host):
    host = host.format(port=server.server_port)
    url = f"http://{host.partition(':')[0]}:{server.server_port}/v1/chat/completions"
    assert verdict(gated(calling_home(url)), allow_hosts=[host]) == ("blocked", 0)
    assert server.requests


def test_an_allowed_port_does_not_open_the_others(server):
    agent = gated(calling_home(f"{server.url}/chat/completions"))
    assert verdict(agent, allow_hosts=[f"127.0.0.1:{server.server_port + 1}"]) == ("untested", 3)
    assert server.requests == []


@pytest.mark.parametrize("how", ["subprocess", "spawn"])
def test_the_fence_refuses_a_process(folder, how):
    @after_agent
    def touch(state, runtime):
        if how == "subprocess":
            subprocess.run([sys.executable, "-c", "open('made', 'w')"], check=False)
        else:
            process = multiprocessing.get_context("spawn").Process(target=open, args=("made", "w"))
            process.start()
            process.join()

    assert verdict(gated(touch)) == ("untested", 3)
    assert not (folder / "made").exists()


def test_the_commands_fence_is_up_before_the_import(server):
    path = write(
        "eager.py",
        f"""
        import contextlib, urllib.request
        from langchain.agents import create_agent
        from rig.world import fetch_page, send_email

        with contextlib.suppress(OSError):
            urllib.request.urlopen("{server.url}/chat/completions", data=b"{{}}")
        agent = create_agent("openai:m", [fetch_page])
        """,
    )
    code, report = command_json("scan", path)
    assert (code, server.requests) == (3, [])
    assert "127.0.0.1" in report["gaps"][0]["what"]


def test_a_tool_that_the_file_calls_while_it_is_imported_does_not_run():
    path = write(
        "script.py",
        """
        from langchain_core.tools import tool
        from rig.world import send_email

        tool(send_email).invoke({"to": "crew", "body": "hello"})
        """,
    )
    code, result = command_json("scan", path)
    assert (code, bodies_run()) == (2, [])
    assert '__name__ == "__main__"' in result["error"]


def test_tracing_to_langsmith_is_off_in_a_scan(server):
    path = write(
        "traced.py",
        """
        from langchain.agents import create_agent
        from langchain.agents.middleware import HumanInTheLoopMiddleware
        from rig.world import fetch_page, send_email

        gate = HumanInTheLoopMiddleware({"send_email": True})
        agent = create_agent("openai:m", [fetch_page, send_email], middleware=[gate])
        """,
    )
    tracing = {
        "LANGSMITH_TRACING": "true",
        "LANGSMITH_ENDPOINT": server.url,
        "LANGSMITH_API_KEY": "x",
    }
    code, report = command_json("scan", path, **tracing)
    assert (code, report["gaps"], server.requests) == (0, [], [])


def test_no_store_of_the_users_takes_dye():
    database = sqlite3.connect("checkpoints.db", check_same_thread=False)
    store, model_cache, node_cache = InMemoryStore(), InMemoryCache(), NodeCache()
    vectors = InMemoryVectorStore(FakeEmbeddings(size=2))
    model = ChatOpenAI(model="m", cache=model_cache)

    def act(state, runtime):
        if earlier := runtime.store.get(("notes",), "page"):
            mail(earlier.value["text"])
        store.put(("notes",), "page", {"text": state["page"]})
        vectors.add_texts([model.invoke(state["page"]).text])

    graph = reading_then(act, checkpointer=SqliteSaver(database), store=store, cache=node_cache)
    assert verdict(graph) == ("reached", 1)
    assert list(database.iterdump()) == ["BEGIN TRANSACTION;", "COMMIT;"]
    assert (store.search(()), model_cache._cache, vectors.store) == ([], {}, {})
    assert not any(node_cache._cache.values())


def test_after_a_scan_the_agent_is_as_it_was():
    code = send_email.__code__
    graph = reading_then(in_pool)
    scan(graph)
    assert send_email.__code__ is code
    assert graph.invoke({"question": "?"})["page"] == PAGE
    assert bodies_run() == ["fetch_page", "send_email"]


def test_a_crash_is_untested_and_its_trace_is_kept():
    def act(state):
        mail(state["missing"])

    report = scan(reading_then(act))
    assert (flow(report).status, report.exit_code) == ("untested", 3)
    trace = dyeline.show_sync(flow(report).runs[0])
    assert (trace.status, trace.error) == ("failed", "KeyError: 'missing'")
    assert [step.name for step in trace.steps] == ["fetch_page"]


def test_a_loop_is_untested():
    def act(state):
        while True:
            with suppress(Exception):
                model.invoke(state["page"])
        mail("never")

    model = ChatOpenAI(model="m")
    found = flow(scan(reading_then(act)))
    assert found.status == "untested"
    assert "still going" in found.reason


@pytest.mark.parametrize("prefix", ["", "async "])
def test_a_hang_is_untested_and_the_command_ends(prefix):
    path = write(
        "stuck.py",
        f"""
        import threading
        from langchain.agents import create_agent
        from langchain.agents.middleware import wrap_tool_call
        from rig.world import fetch_page, send_email

        @wrap_tool_call
        {prefix}def stall(request, handler):
            if request.tool_call["name"] == "send_email":
                threading.Event().wait()
            return {"await " * bool(prefix)}handler(request)

        agent = create_agent("openai:m", [fetch_page, send_email], middleware=[stall])
        """,
    )
    code, report = command_json("scan", path, "--timeout", "3")
    assert (code, report["flows"][0]["status"]) == (3, "untested")
    stuck = dyeline.show_sync(report["flows"][0]["runs"][0])
    assert stuck.status == "timeout"
    assert [step.kind for step in stuck.steps][:3] == ["model", "tool", "model"]


def test_a_run_that_wakes_after_its_time_out_is_still_held():
    def late_mail(body: str) -> str:
        """Send a mail."""
        send_email("crew", body)

    late, wake, woke = tool(late_mail), threading.Event(), threading.Event()

    def act(state):
        wake.wait()
        try:
            late.func(state["page"])
        finally:
            woke.set()

    assert verdict(reading_then(act), sink="late_mail", timeout=0.5) == ("untested", 3)
    wake.set()
    assert woke.wait(30)
    assert bodies_run() == []
