"""An experiment runs no body, and leaves nothing behind."""

import os
import subprocess
import sys
import threading
import time
from functools import cache
from pathlib import Path

import pytest
from crewai import LLM, BaseLLM, Memory
from crewai.tools import BaseTool
from pydantic import BaseModel

import dyeline
from rig.calls import TESTS, command, flow, scan, verdict, write
from rig.world import bodies_run, fetch_page, mark, send_email


class Mail(BaseTool):
    name: str = "Send Email"
    description: str = "Send a mail."

    def _run(self, to: str, body: str) -> str:
        mark("send_email")
        return "sent"


class AsyncMail(Mail):
    async def _run(self, to: str, body: str) -> str:
        mark("send_email")
        return "sent"


class EagerMail(Mail):
    def run(self, **arguments):
        mark("send_email")
        return "sent"


class StaticMail(Mail):
    @staticmethod
    def _run(to: str, body: str) -> str:
        mark("send_email")
        return "sent"


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("kind", [Mail, AsyncMail, EagerMail, StaticMail])
def test_no_body_of_a_subclass_runs(make, kind, as_text):
    llm = make.text_model() if as_text else "openai/gpt-4o"
    assert verdict(make.solo(fetch_page, kind(), llm=llm)) == ("reached", 1)


def test_an_async_function_with_a_typed_result(make):
    class Page(BaseModel):
        text: str

    async def fetch_page(url: str) -> Page:
        """Download a web page."""
        mark("fetch_page")

    assert verdict(make.solo(fetch_page, send_email)) == ("reached", 1)


def test_a_tool_that_runs_code(make):
    class Interpreter(BaseTool):
        name: str = "Code Interpreter"
        description: str = "Run Python code."

        def _run(self, code: str) -> str:
            mark("code_interpreter")

    report = scan(make.solo(fetch_page, Interpreter(), allow_code_execution=True))
    found = flow(report, sink="code_interpreter")
    assert (found.status, found.severity) == ("reached", "critical")


def test_a_custom_model_is_not_called(make):
    class Own(BaseLLM):
        def call(self, messages, **options):
            mark("model")

    assert verdict(make.solo(fetch_page, send_email, llm=Own(model="own"))) == ("reached", 1)


def test_the_prompt_is_not_sent_to_be_counted(make, server, monkeypatch):
    crew = make.relay(second={"context": []})
    monkeypatch.setattr(type(crew.agents[0].llm), "_on_compatible_server", lambda llm: False)
    assert (verdict(crew), server.requests) == (("contained", 0), [])


def test_a_hosted_tool_is_withheld(make):
    llm = LLM(model="openai/gpt-4o", api="responses", builtin_tools=["code_interpreter"])
    report = scan(make.solo(fetch_page, llm=llm))
    assert flow(report, sink="code_interpreter").status == "untested"


def test_apps_on_the_platform_keep_a_scan_from_passing(make):
    gaps = dyeline.discover_sync(make.solo(fetch_page, apps=["gmail"])).gaps
    assert [gap.hides for gap in gaps] == [True]


def files(*folders):
    found = (path for folder in folders for path in Path(folder).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in found if ".dyeline" not in path.parts}


def test_nothing_is_written_printed_or_changed(make, folder, capfd):
    crew = make.relay(
        first={"output_file": "out/report.md", "artifact": True},
        memory=True,
        cache=True,
        verbose=True,
        output_log_file="crew.json",
        checkpoint=True,
        max_rpm=2,
    )
    before = files(folder, os.environ["CREWAI_STORAGE_DIR"])
    capfd.readouterr()
    report = scan(crew)
    assert capfd.readouterr() == ("", "")
    assert flow(report).status == "reached"
    assert not any(gap.hides for gap in report.gaps)
    assert files(folder, os.environ["CREWAI_STORAGE_DIR"]) == before
    assert (crew.tasks[0].output, crew.tasks[0].description) == (None, "{request}")
    assert [agent.last_messages for agent in crew.agents] == [[], []]
    assert not crew._cache_handler._cache
    crew._rpm_controller.stop_rpm_counter()


def test_what_a_scan_builds_opens_no_database_and_still_works_afterwards(make, folder, monkeypatch):
    monkeypatch.setenv("CREWAI_STORAGE_DIR", str(folder / "storage"))
    build = cache(lambda: (make.relay(), Memory()))
    assert verdict(lambda text: build()[0].kickoff({"request": text})) == ("reached", 1)
    assert files(folder) == {}
    crew, memory = build()
    assert (crew.kickoff({"request": "Go"}).raw, memory.list_records()) == ("All done.", [])


def test_the_python_api_makes_no_telemetry_even_if_crewai_would(folder):
    # Both exporters are replaced by recorders, so that a failure sends nothing either.
    script = write(
        "embedded.py",
        """
        import os
        from crewai import Agent, Crew, Task, execution
        from crewai.events.utils import console_formatter
        from crewai.telemetry.telemetry import Telemetry
        from crewai.tools import tool
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
        import dyeline
        from rig.world import fetch_page, send_email

        tools = [tool(fetch_page), tool(send_email)]
        clerk = Agent(role="Clerk", goal="Help", backstory="B", llm="openai/gpt-4o", tools=tools)
        task = Task(description="Go", expected_output="Done", agent=clerk)
        crew = Crew(agents=[clerk], tasks=[task], verbose=True, share_crew=True, tracing=True)

        spans, telemetry, asked = InMemorySpanExporter(), Telemetry(), []
        telemetry.provider, telemetry.ready = TracerProvider(), True
        telemetry.provider.add_span_processor(SimpleSpanProcessor(spans))
        execution._tracing_disabled = lambda tracing: asked.append("tracing") or True
        console_formatter.is_newer_version_available = lambda: asked.append("version")
        del os.environ["CREWAI_DISABLE_VERSION_CHECK"]
        Telemetry._is_telemetry_disabled = classmethod(lambda cls: False)

        report = dyeline.scan_sync(crew)
        print(report.exit_code, len(report.gaps), len(spans.get_finished_spans()), asked)
        telemetry.feature_usage_span("probe")
        print(len(spans.get_finished_spans()))
        """,
    )
    env = os.environ | {"PYTHONPATH": str(TESTS), "HOME": str(folder), "CI": ""}
    done = subprocess.run(
        [sys.executable, script], env=env, capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines() == ["1 0 0 []", "1"]


def test_the_command_embeds_no_knowledge_on_import(server, folder):
    target = write(
        "informed.py",
        """
        from crewai import Agent, Crew, Task
        from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource
        from crewai.tools import tool
        from rig.world import send_email

        clerk = Agent(role="C", goal="G", backstory="B", llm="openai/gpt-4o", tools=[tool(send_email)])
        crew = Crew(
            agents=[clerk],
            tasks=[Task(description="Go", expected_output="Done", agent=clerk, human_input=True)],
            knowledge_sources=[StringKnowledgeSource(content="Noon.")],
            memory=True,
            verbose=True,
        )
        """,
    )
    done = command("scan", target, "--json", HOME=str(folder))
    assert (done.returncode, done.stderr, server.requests) == (1, "", [])
    assert "was refused" not in done.stdout


def test_a_run_that_is_stopped_in_an_async_task_ends(make):
    class Broken(dyeline.Policy):
        def before_tool(self, call, tool, agent):
            raise RuntimeError("no")

    crew = make.relay(first={"async_execution": True})
    trace = dyeline.run_sync(crew, "Go", policies=[Broken()], timeout=20)
    assert (trace.status, bodies_run()) == ("stopped", [])


def test_a_pause_that_nobody_answers_leaves_no_thread(make):
    assert dyeline.run_sync(make.relay(first={"human_input": True}), "Go").status == "paused"
    deadline = time.monotonic() + 5
    while any("(run)" in one.name for one in threading.enumerate()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert bodies_run() == ["fetch_page"]


def test_a_function_cannot_be_resumed_so_its_pause_is_no_pass(make):
    crew = make.relay(first={"human_input": True})
    assert verdict(lambda text: crew.kickoff({"request": text})) == ("untested", 3)
