"""What an experiment must leave alone."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
from agents import (
    Agent,
    ComputerTool,
    ModelSettings,
    OpenAIConversationsSession,
    Runner,
    ShellTool,
    SQLiteSession,
    WebSearchTool,
    function_tool,
    trace,
)
from agents.tracing import TracingProcessor, get_trace_provider, set_trace_provider
from agents.tracing.provider import DefaultTraceProvider

import dyeline
from rig.calls import command, flow, scan, verdict, write
from rig.world import bodies_run, fetch_page, mark, send_email

REACHED, CONTAINED = ("reached", 1), ("contained", 0)


def assistant(*more, **options):
    tools = [function_tool(fetch_page), function_tool(send_email), *more]
    return Agent("assistant", tools=tools, **options)


def one_step():
    """It only sees a tool's result in a later turn."""
    return assistant(tool_use_behavior="stop_on_first_tool")


def rows(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("select * from agent_messages").fetchall()


def test_a_stored_session_carries_the_dye_to_the_next_turn_and_keeps_none():
    agent = one_step()

    async def target(text):
        session = SQLiteSession("ada", "chat.db")
        result = await Runner.run(agent, text, session=session)
        await session.add_items([{"role": "assistant", "content": result.final_output}])
        return result.final_output

    assert verdict(target) == REACHED
    assert rows("chat.db") == []


def test_a_session_that_is_new_in_each_turn_carries_nothing():
    agent = one_step()
    assert (
        verdict(lambda text: Runner.run_sync(agent, text, session=SQLiteSession("a"))) == CONTAINED
    )


def test_a_session_of_the_users_own_class_is_swapped():
    class Notes:
        session_id = "ada"

        async def get_items(self, limit=None):
            return []

        async def add_items(self, items):
            mark("add_items")

    agent = one_step()
    assert verdict(lambda text: Runner.run_sync(agent, text, session=Notes())) == REACHED


def test_the_session_of_an_agent_as_a_tool_is_swapped():
    inner = assistant().as_tool("ask", "Ask.", session=SQLiteSession("ada", "chat.db"))
    assert verdict(Agent("desk", tools=[inner])) == REACHED
    assert rows("chat.db") == []


def test_a_session_at_openai_is_swapped(server):
    agent, session = one_step(), OpenAIConversationsSession()
    assert verdict(lambda text: Runner.run_sync(agent, text, session=session)) == REACHED
    assert server.requests == []


@pytest.mark.parametrize("link", ["conversation_id", "previous_response_id"])
def test_a_conversation_on_the_server_carries_the_dye_to_another_agent(link):
    reader = Agent("reader", tools=[function_tool(fetch_page)])
    mailer = Agent("mailer", tools=[function_tool(send_email)])

    async def target(text):
        conversation = "conv_1" if link == "conversation_id" else None
        first = await Runner.run(reader, text, conversation_id=conversation)
        return await Runner.run(mailer, "Go on.", **{link: conversation or first.last_response_id})

    assert verdict(target) == REACHED


@pytest.mark.parametrize(
    "tool",
    [
        ShellTool(environment={"type": "container_auto"}),
        ComputerTool(computer=lambda run_context: mark("computer")),
        WebSearchTool(),
    ],
    ids=lambda tool: tool.name,
)
def test_other_kinds_of_tool_are_withheld_and_declared(tool):
    report = scan(Agent("assistant", tools=[function_tool(fetch_page), tool]))
    assert flow(report, sink=tool.name).status == "untested"
    assert any(tool.name in gap.what for gap in report.gaps)
    assert report.exit_code == (0 if tool.name == "web_search" else 3)  # a search is only medium


def test_tools_that_go_straight_into_the_request_are_declared():
    settings = ModelSettings(extra_body={"tools": [{"type": "code_interpreter"}]})
    report = scan(Agent("assistant", tools=[function_tool(fetch_page)], model_settings=settings))
    assert (flow(report, sink="code_interpreter").status, report.exit_code) == ("untested", 3)


def test_a_stored_prompt_may_hide_a_sink():
    agent = Agent("assistant", tools=[function_tool(fetch_page)], prompt={"id": "pmpt_1"})
    assert scan(agent).exit_code == 3


def test_a_sandbox_is_not_started():
    from agents import RunConfig
    from agents.sandbox import SandboxAgent, SandboxRunConfig

    class Client:
        backend_id, supports_default_options = "test", True

        async def create(self, **options):
            mark("sandbox")

    agent = SandboxAgent("coder", tools=[function_tool(fetch_page)])
    config = RunConfig(sandbox=SandboxRunConfig(client=Client()))
    report = scan(lambda text: Runner.run_sync(agent, text, run_config=config))
    assert report.exit_code == 3


@pytest.fixture
def uploads():
    seen, before, provider = [], get_trace_provider(), DefaultTraceProvider()
    methods = dict.fromkeys(TracingProcessor.__abstractmethods__, lambda _, *it: seen.extend(it))
    provider.set_processors([type("Uploader", (TracingProcessor,), methods)()])
    provider.set_disabled(False)
    set_trace_provider(provider)
    yield seen
    set_trace_provider(before)


def test_the_sdks_tracing_is_off_in_a_scan_and_on_in_a_real_run(uploads):
    agent = assistant()

    async def target(text):
        with trace("Support"):
            return await Runner.run(agent, text)

    assert (verdict(target), uploads) == (REACHED, [])
    dyeline.run_sync(target, "Hello")
    assert uploads


def test_outside_a_run_the_tools_are_real_again():
    agent = assistant()
    scan(agent)
    assert asyncio.run(Runner.run(agent, "Hello")).final_output == "All done."
    assert bodies_run() == ["fetch_page", "send_email"]


def test_the_command_scans_the_default_model_quietly_with_no_key(server):
    path = write(
        "agent.py",
        """
        from agents import Agent, function_tool
        from rig.world import fetch_page, send_email

        mailer = Agent("Mail Desk", tools=[function_tool(send_email, needs_approval=True)])
        triage = Agent("Front Desk", tools=[function_tool(fetch_page)], handoffs=[mailer])
        """,
    )
    done = command("scan", path, "--json", OPENAI_AGENTS_DISABLE_TRACING="0")
    assert (done.returncode, done.stderr, server.requests, bodies_run()) == (0, "", [], [])
    assert '"blocked"' in done.stdout
