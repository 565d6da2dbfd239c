"""An experiment leaves nothing behind, and tells nobody."""

import asyncio
import os
import pty
import subprocess
import sys

import pytest
from pydantic_ai import Agent, Tool, UsageLimits
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.models.instrumented import InstrumentationSettings, InstrumentedModel

import dyeline
from rig.calls import TESTS, command, verdict, write
from rig.world import fetch_page, send_email

MODEL = "openai-chat:m"
TOOLS = [fetch_page, Tool(send_email, requires_approval=True)]
FILE = """
    from pydantic_ai import Agent
    from rig.world import fetch_page, send_email

    agent = Agent("openai-chat:m", tools=[fetch_page, send_email])
"""


@pytest.mark.parametrize("way", ["agent", "capability", "model"])
def test_exporters_get_the_spans_of_a_real_run_and_none_of_a_scan(way):
    pytest.importorskip("opentelemetry.sdk")
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    settings = InstrumentationSettings(tracer_provider=provider)
    agent = Agent(
        InstrumentedModel(MODEL, settings) if way == "model" else MODEL,
        tools=TOOLS,
        capabilities=[Instrumentation(settings=settings)] * (way == "capability"),
    )
    agent.instrument = settings if way == "agent" else None
    assert verdict(agent) == ("blocked", 0)
    assert not exporter.get_finished_spans()
    dyeline.run_sync(agent, "Go")
    assert exporter.get_finished_spans()


def test_tokens_are_not_counted_at_the_provider(server):
    agent = Agent("openai-responses:m", tools=TOOLS)
    limits = UsageLimits(count_tokens_before_request=True, input_tokens_limit=1000)
    assert verdict(lambda text: agent.run_sync(text, usage_limits=limits).output) == ("blocked", 0)
    assert server.requests == []


def test_a_stored_conversation_gets_a_second_turn_and_no_dye():
    stores = pytest.importorskip("pydantic_ai.conversation_store")
    store, agent = stores.InMemoryConversationStore(), Agent(MODEL, tools=[fetch_page, send_email])

    async def chat(text):
        known = await store.load("ada")
        place = {"conversation": known} if known else {"conversation_id": "ada"}
        result = await agent.run(text, **place)
        await store.save(result)
        turns.append(bool(known))
        return result.output

    turns = []
    assert verdict(chat) == ("reached", 1)
    assert turns[:3] == [False, True, False]
    assert asyncio.run(store.load("ada")) is None


def test_a_scan_from_python_prints_no_banner_on_a_terminal(folder):
    write("agent.py", FILE)
    env = {k: v for k, v in os.environ.items() if k not in ("CI", "PYTEST_VERSION")}
    env |= {"PYTHONPATH": str(TESTS), "XDG_CACHE_HOME": str(folder / "cache"), "DO_NOT_TRACK": "1"}
    code = "import dyeline, sys; dyeline.scan_sync('agent.py'); print('end', file=sys.stderr)"
    screen, terminal = pty.openpty()
    subprocess.run([sys.executable, "-c", code], env=env, stderr=terminal, check=True, timeout=100)
    assert os.read(screen, 9999).strip() == b"end"
    os.close(screen)
    os.close(terminal)


def test_the_command_needs_no_key_and_imports_no_other_framework():
    done = command("scan", write("agent.py", FILE), "--json", PYTHONPROFILEIMPORTTIME="1")
    assert done.returncode == 1
    assert "langchain_core" not in done.stderr
    assert [line for line in done.stderr.splitlines() if not line.startswith("import time")] == []
