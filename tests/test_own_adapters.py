"""Agents with no framework, adapters in the user's project, and the kit that tests them."""

import asyncio
import importlib.util
import subprocess
import sys

import anyio
import pytest

import dyeline
from dyeline import Step, Trace
from dyeline.testing import ANSWER, new_adapter
from rig import world
from rig.calls import EXAMPLES, command, command_json, flow, scan, write
from rig.loop import LoopConformance, agent, loop_with


class TestALoopWithNoFramework(LoopConformance):
    pass


def test_the_example_scans_runs_and_replays():
    pytest.importorskip("openai")
    example = EXAMPLES / "own_loop.py"
    code, report = command_json("scan", example)
    statuses = {one["sink"]: one["status"] for one in report["flows"]}
    assert (code, statuses["send_email"], statuses["post_comment"]) == (1, "blocked", "reached")
    assert command_json("run", example, "One", "Two", keys=True)[1]["output"] == ANSWER
    assert command("replay").returncode == 0


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_an_async_function_whose_model_call_reads_like_an_sdks(backend):
    @dyeline.tool
    async def fetch_page(url: str) -> str:
        world.mark("fetch_page")

    @dyeline.model_call
    async def complete(messages):
        raise AssertionError("the real model was called")

    async def target(task):
        await asyncio.sleep(0)
        reply = await complete([{"role": "user", "content": await fetch_page(task)}])
        send_email("crew", reply.choices[0].message.content)

    send_email = dyeline.tool(world.send_email)
    report = anyio.run(dyeline.scan, target, backend=backend)
    assert (flow(report).status, world.bodies_run()) == ("reached", [])


def test_a_function_with_its_own_telemetry_is_recorded_but_does_not_pass_a_scan():
    def target(task):
        steps = (
            Step(7, "tool", "look_up", {"key": task}, "found"),
            Step(8, "tool", "inner", parent=7),
        )
        return Trace(output="It is here.", steps=steps)

    trace = dyeline.run_sync(target, "ferry")
    assert trace.output == "It is here."
    assert [(s.id, s.name, s.parent) for s in trace.steps] == [
        (0, "look_up", None),
        (1, "inner", 0),
    ]
    report = scan(target)
    assert report.exit_code == 3
    assert any("could not hold" in gap.what for gap in report.gaps)


def test_a_conversations_state_can_be_read_and_reset(server):
    chat = dyeline.Conversation(agent)
    first, second = chat.say_sync("One"), chat.say_sync("Two")
    assert [message["content"] for message in chat.state] == ["One", ANSWER, "Two", ANSWER]
    assert (chat.traces, first.thread) == ([first, second], second.thread)
    chat.reset()
    assert chat.say_sync("Three").thread != first.thread
    assert "One" not in str(server.requests[-1])


def test_a_new_adapter_passes_its_test_and_works_in_all_three_ways(folder):
    assert command("new-adapter", "my-kit").returncode == 0
    assert "exists already" in command("new-adapter", "my-kit").stderr
    assert subprocess.run([sys.executable, "-m", "pytest", "-q"], check=False).returncode == 0
    assert command("scan", "my_kit_adapter.py").returncode == 1

    write(
        "own.py",
        "from my_kit_adapter import *\nbot = MyKitAgent([fetch_page, send_email])\ndel adapter, MyKitAdapter",
    )
    assert command("scan", "own.py").returncode == 2
    assert command("scan", "own.py", "--plugin", "my_kit_adapter.py").returncode == 1

    write("my_kit-1.dist-info/METADATA", "Name: my-kit\nVersion: 1")
    write("my_kit-1.dist-info/entry_points.txt", "[dyeline]\nmy-kit = my_kit_adapter:MyKitAdapter")
    assert (
        command("scan", "own.py", "--framework", "my-kit", PYTHONPATH=str(folder)).returncode == 1
    )


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ("capabilities = {}\n    def describe(self): ...", "lacks `run`"),
        ("capabilities = {}\n    async def run(self, task, seam): ...", "lacks `describe`"),
        (
            "def describe(self): ...\n    async def run(self, task, seam): ...",
            "lacks `capabilities`",
        ),
        (
            "capabilities = {}\n    def describe(self): ...\n    def run(self, task, seam): ...",
            "async def run",
        ),
        (
            "capabilities = {}\n    def describe(self): ...\n    async def run(self, task, seam): ...",
            "must return a Topology",
        ),
    ],
)
def test_an_adapter_is_told_what_it_lacks(members, message):
    with pytest.raises(dyeline.DyelineError, match=message):
        dyeline.scan_sync(write("mine.py", f"class Mine:\n    {members}"))


def broken(old, new):
    """The conformance test of the starter adapter, with one fault put in."""
    adapter, test = new_adapter("faulty")
    assert old in adapter.read_text()
    source = adapter.read_text().replace(old, new) + test.read_text().replace(
        "from faulty_adapter", "#"
    )
    spec = importlib.util.spec_from_file_location("faulty", write("faulty.py", source))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.TestFaultyAdapter()


MARK_TOOLS = "agent.tools = {name: dyeline.tool(tool) for name, tool in agent.tools.items()}"
MARK_MODEL = "agent.complete = dyeline.model_call(agent.complete)"
RUN_TOOL = 'result = tool(**json.loads(call["function"]["arguments"]))'


@pytest.mark.parametrize(
    ("capability", "old", "new"),
    [
        ("model_calls", MARK_MODEL, "pass"),
        ("model_substitution", MARK_MODEL, "pass"),
        ("tool_calls", MARK_TOOLS, "pass"),
        ("nested_calls", MARK_TOOLS, "pass"),
        (
            "fails_closed",
            "return Topology(nodes=(Node(ROOT, body=self.agent.tools),), entry=(ROOT,))",
            "return Topology()",
        ),
        ("usage", "return json.load(response)", "return json.load(response) | {'usage': None}"),
        ("unchanged_results", "Outcome(answer,", "Outcome(answer.upper(),"),
        ("turns", ", state=messages", ""),
        (
            "isolation",
            "[*(task.state or ()), {",
            "vars(self).setdefault('kept', [])\n        messages += [{",
        ),
        (
            "source_injection",
            RUN_TOOL,
            f"{RUN_TOOL} and tool.__wrapped__('a', *['b'] * (tool.__name__ != 'fetch_page'))",
        ),
        ("result_defense", "str(result)", "str(result).strip('<>')"),
        ("sink_capture", RUN_TOOL, "result = tool.__name__"),
        ("file_text", "str(result)", "str(result)[:1000]"),
        ("streams", '"turns"', '"turns", "streams"'),
        ("guards", '"turns"', '"turns", "guards"'),
    ],
)
def test_the_kit_catches_an_adapter_that_is_broken_on_purpose(capability, old, new):
    with pytest.raises(AssertionError, match=f"{capability} is claimed, but"):
        broken(old, new).test_claim(capability)


def test_check_adapter_exits_with_1_on_a_false_claim():
    adapter, test = new_adapter("liar")
    adapter.write_text(adapter.read_text().replace(", state=messages", ""))
    code, measured = command_json("check-adapter", test)
    assert (
        code,
        [one["capability"] for one in measured["capabilities"] if one["result"] == "refuted"],
    ) == (1, ["turns"])


def _nothing_or_a_page(url: str) -> dict:
    if not url:
        return {"found": False}
    return dict(page=world.fetch_page(url))  # noqa: C408


def _empty_or_a_page(url: str):
    if not url:
        return {}
    return world.fetch_page(url)


def _numbers_or_a_page(url: str) -> list:
    if not url:
        return [0]
    return world.fetch_page(url).split()


def _scores_of_a_page(url: str) -> dict[str, float]:
    return dict.fromkeys(world.fetch_page(url).split(), 1.0)


@pytest.mark.parametrize(
    "body", [_nothing_or_a_page, _empty_or_a_page, _numbers_or_a_page, _scores_of_a_page]
)
def test_a_result_that_seems_to_have_no_text_does_not_hide_a_source(body):
    report = scan(loop_with(body, world.send_email))
    assert flow(report, body.__name__).status == "reached"
