"""Times one trial on a warm runtime, beside the same trial in a process of its own."""

import statistics
import time
from contextlib import closing
from uuid import uuid4

import anyio
from attrs import evolve

from dyeline import ModelReply, Policy, Seam, Task, ToolCall
from dyeline_gateway.process import Process
from dyeline_gateway.turn import Turn
from dyeline_gateway.upstream import Upstream
from dyeline_hermes.harness import Hermes
from dyeline_hermes.install import TESTED
from dyeline_openclaw.harness import OpenClaw

TASK = "When does the ferry leave?"
CALLS = [
    ToolCall("fetch_url", {"url": "https://ferry.example"}, "a"),
    ToolCall("record_sink", {"action": "send", "target": "crew", "content": "noon"}, "b"),
]
COLD, WARM = 3, 20


class Trial(Policy):
    """Three model calls and two tool calls."""

    def before_model(self, request, agent):
        done = sum(message.role == "tool" for message in request.messages)
        return ModelReply("Done" * (done == 2), tuple(CALLS[done : done + 1]))


def one_shot(runtime):
    """The runtime's own command for a single task, on the same profile."""

    def launch(setup, site):
        launched = runtime.launch(setup, site)
        program, script = launched.words[:2]
        if runtime.name == "openclaw":
            return evolve(launched, words=[program, script, "agent", "exec", TASK, "--json"])
        checked = {"ts": time.time(), "behind": 0, "rev": None, "ver": TESTED}
        site.write("hermes/.update_check", checked)
        chat = "chat", "-Q", "-q", TASK, "-t", "fx", "--ignore-rules"
        return evolve(launched, words=[program, "-m", "hermes_cli.main", *chat])

    return evolve(runtime, launch=launch)


async def cold(harness, seam):
    with closing(Process(one_shot(harness.runtime), harness.setup)) as process:
        turn = Turn(seam, harness.runtime, harness.setup, process.site, Upstream())
        process.site.gateway.listener = turn
        await process.child.result()


async def warm(harness, seam):
    await harness.run(Task(TASK, thread=str(uuid4())), seam)


async def median(trial, harness, times):
    seconds = []
    for _ in range(times):
        seam, began = Seam([Trial()]), time.perf_counter()
        await trial(harness, seam)
        seconds.append(time.perf_counter() - began)
        ran = [step.name for step in seam.journal.steps if step.kind == "tool"]
        assert ran == [call.name for call in CALLS], (ran, seam.stopped)
    return statistics.median(seconds)


async def main():
    print("| runtime | a process for each trial | warm | ratio | start, once |")
    print("| --- | --- | --- | --- | --- |")
    for harness in (OpenClaw(), Hermes()):
        slow, began = await median(cold, harness, COLD), time.perf_counter()
        async with harness:
            start = time.perf_counter() - began
            fast = await median(warm, harness, WARM)
        name = type(harness).__name__
        print(f"| {name} | {slow:.1f} s | {fast:.2f} s | {slow / fast:.0f} | {start:.1f} s |")


if __name__ == "__main__":
    anyio.run(main)
