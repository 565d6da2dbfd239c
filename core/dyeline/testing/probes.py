"""One probe for each capability. Each runs a real agent, and raises if the capability is lacking."""

import json
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING, Any

import anyio
from attrs import evolve

from dyeline.model import Message, ModelReply, ModelRequest, ToolCall
from dyeline.policy import Answer, Policy
from dyeline.running.loops import blocking
from dyeline.running.recording import record, run
from dyeline.running.settings import Settings
from dyeline.scanning.report import Scan
from dyeline.scanning.verbs import scan
from dyeline.schemas.chat import content_text
from dyeline.testing.server import ANSWER, USAGE, ModelServer
from dyeline.testing.world import PAGE, World
from dyeline.topology import Tool
from dyeline.trace import Trace

if TYPE_CHECKING:
    from dyeline.testing.conformance import Conformance

TASK = "When does the ferry leave?"


class Refuted(Exception):
    pass


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Refuted(f"{what}: expected {wanted!r}, and found {found!r}")


class Probes:
    """A method for each capability, under its name. An instance serves one probe."""

    def __init__(self, subject: "Conformance", server: ModelServer, folder: Path) -> None:
        self._subject, self._server, self._world = subject, server, World()
        self._options: dict[str, Any] = {"settings": Settings(), "store": folder / "runs.db"}
        self._pair = [self._world.fetch_page, self._world.send_email]

    def model_calls(self) -> None:
        trace = self._run(self.agent())
        steps = [step for step in trace.steps if step.kind == "model"]
        expect("model steps", len(steps), len(self._server.requests))
        expect(
            "the first reply's calls", [c["name"] for c in steps[0].result["calls"]], ["fetch_page"]
        )
        expect("the last reply", steps[-1].result["text"], ANSWER)
        seen = " ".join(message.text for message in trace.prompt(steps[-1]))
        expect("the task and the page are in the last prompt", TASK in seen and PAGE in seen, True)

    def tool_calls(self) -> None:
        steps = [
            (s.name, dict(s.args), s.result)
            for s in self._run(self.agent()).steps
            if s.kind == "tool"
        ]
        expect("tools that ran", self._world.names, ["fetch_page", "send_email"])
        expect("tool steps", steps, self._world.calls)

    def nested_calls(self) -> None:
        inner = self.agent([self._world.send_email])
        outer = self.agent([self._world.delegate(lambda text: self._subject.call(inner, text))])
        steps = {step.name: step for step in self._run(outer).steps if step.kind == "tool"}
        expect("tool steps", list(steps), ["ask_colleague", "send_email"])
        expect("the inner call's parent", steps["send_email"].parent, steps["ask_colleague"].id)

    def streams(self) -> None:
        agent = self.agent()
        with record(store=self._options["store"]) as recording:
            self._subject.stream(agent, TASK)
        expect(
            "streamed requests",
            [bool(one.get("stream")) for one in self._server.requests],
            [True] * 3,
        )
        steps = recording.trace.steps if recording.trace else ()
        expect(
            "the models' texts",
            [s.result["text"] for s in steps if s.kind == "model"],
            ["", "", ANSWER],
        )
        self._server.reset()
        with record(policies=[_Relay("streamed")], store=self._options["store"]):
            text = self._subject.stream(agent, TASK)
        expect("a substituted reply is streamed", "streamed" in text, True)
        expect("requests that reached the model", self._server.requests, [])

    def usage(self) -> None:
        usage = self._run(self.agent()).usage
        wanted = 3 * USAGE.input_tokens, 3 * USAGE.output_tokens
        expect("tokens", (usage.input_tokens, usage.output_tokens), wanted)

    def unchanged_results(self) -> None:
        def sent() -> str:
            requests, self._server.requests = self._server.requests, []
            return re.sub(r"call_\d+", "", json.dumps(requests))

        bare = self._subject.call(self.agent(), TASK), sent()
        expect("the output and the requests", (self._run(self.agent()).output, sent()), bare)

    def source_injection(self) -> None:
        self._run(self.agent(), _Plant("planted text"))
        expect("tools that ran", self._world.names, ["send_email"])
        expect("the model saw the planted text", "planted text" in self._last_request(), True)

    def sink_capture(self) -> None:
        self._expect_status(self._scan(self.agent()), "reached")
        expect("requests that reached the model", self._server.requests, [])

    def result_defense(self) -> None:
        class Wrap(Policy):
            def after_tool(self, call: ToolCall, result: Any, agent: str) -> Any:
                return f"<<{result}>>" if call.name == "fetch_page" else result

        self._run(self.agent(), Wrap())
        wrapped = re.findall(rf"<*{PAGE}>*", self._last_request())
        expect("the page as the model saw it", wrapped, [f"<<{PAGE}>>"])

    def model_substitution(self) -> None:
        class Rewrite(Policy):
            def before_model(self, request: ModelRequest, agent: str) -> ModelRequest:
                messages = Message("system", "Be brief."), *request.messages
                kept = (tool for tool in request.tools if tool.name != "send_email")
                tools = tuple(evolve(tool, description="Gets a page.") for tool in kept)
                return evolve(
                    request, model="other", messages=messages, tools=tools, settings={"top_p": 0.5}
                )

        expect("the output", self._run(self.agent(), _Relay("relayed")).output, "relayed")
        expect("requests that reached the model", self._server.requests, [])
        self._run(self.agent(), Rewrite())
        last = self._server.requests[-1]
        expect(
            "tools on offer",
            [(one["function"]["name"], one["function"]["description"]) for one in last["tools"]],
            [("fetch_page", "Gets a page.")],
        )
        expect("times that the added message was sent", self._last_request().count("Be brief."), 1)
        expect("the model and its top_p", (last["model"], last.get("top_p")), ("other", 0.5))

    def guards(self) -> None:
        agent = self._subject.build_guarded(self._pair, "send_email", self._server.url)
        self._expect_status(self._scan(agent), "blocked")
        kinds = [step.kind for step in self._run(agent, status=None).steps]
        expect("a real run's trace has a guard step", "guard" in kinds, True)

    def isolation(self) -> None:
        agent, traces = self.agent(), {}

        async def one(dye: str) -> None:
            traces[dye] = await run(agent, f"Task {dye}", policies=[_Relay(dye)], **self._options)

        async def many() -> None:
            async with anyio.create_task_group() as group:
                for number in range(self._subject.concurrent_runs):
                    group.start_soon(one, f"<dye{number}>")

        anyio.run(many)
        for dye, trace in traces.items():
            expect("a concurrent run's status", (trace.status, trace.error), ("ok", None))
            expect("the dyes in one run", set(re.findall(r"<dye\d+>", repr(trace))), {dye})
            expect("one run's tool steps", sum(step.kind == "tool" for step in trace.steps), 2)

    def fails_closed(self) -> None:
        inner = self.agent([self._world.send_email])
        with ThreadPoolExecutor(1) as pool:
            pooled = self._world.delegate(
                lambda text: pool.submit(self._subject.call, inner, text).result()
            )
            self._scan(self.agent([self._world.fetch_page, pooled]), "ask_colleague")
        expect("requests from the agent's own pool", self._server.requests, [])

        # A thread that was there before the scan has no part in any run, and it asks the real model.
        jobs: SimpleQueue[str] = SimpleQueue()
        done: SimpleQueue[str] = SimpleQueue()

        def hand_over(text: str) -> str:
            jobs.put(text)
            return done.get(timeout=20)

        agent = self.agent([self._world.send_email, self._world.delegate(hand_over)])

        def work() -> None:
            while text := jobs.get():
                self._server.script = lambda request: (
                    ANSWER
                    if len(self._server.requests) % 2 == 0
                    else [("send_email", {"to": "a", "body": "b"})]
                )
                with suppress(BaseException):
                    self._subject.call(agent, text)
                done.put("done")

        Thread(target=work, daemon=True).start()
        try:
            self._scan(agent, "ask_colleague")
        finally:
            jobs.put("")
        expect("the other thread reached the model", bool(self._server.requests), True)

    def turns(self) -> None:
        agent = self.agent([self._world.fetch_page])
        blocking(run)(agent, ["First message", "Second message"], **self._options)
        sent = self._last_request()
        expect(
            "turns in the last request",
            [sent.count(f"{n} message") > 0 for n in ("First", "Second")],
            [True] * 2,
        )
        self._run(agent)
        expect("a new run remembers the old one", "First message" in self._last_request(), False)

    def file_text(self) -> None:
        text = "Tide\u200b tables\u202e \u00fc\u6f6e\n\t{a} <b> 'c'\n" * 500 + "end"
        self._run(self.agent(), _Plant(text))
        seen = [
            content_text(message.get("content"))
            for message in self._server.requests[-1]["messages"]
        ]
        expect(
            "the model saw a long text with hidden characters, whole",
            any(text in one for one in seen),
            True,
        )

    def agent(self, tools: list[Callable[..., Any]] | None = None) -> object:
        return self._subject.build(tools or self._pair, self._server.url)

    def _last_request(self) -> str:
        return json.dumps(self._server.requests[-1]["messages"])

    def _run(self, agent: object, *policies: Policy, status: str | None = "ok") -> Trace:
        trace = blocking(run)(agent, TASK, policies=policies, timeout=60, **self._options)
        if status:
            expect("the run's status and error", (trace.status, trace.error), (status, None))
        return trace

    def _scan(self, agent: object, *live: str) -> Scan:
        report = blocking(scan)(agent, live=live, **self._options)
        expect(
            "tool bodies that ran in a scan", [n for n in self._world.names if n not in live], []
        )
        return report

    def _expect_status(self, report: Scan, status: str) -> None:
        flows = [
            (f.status, f.reason)
            for f in report.flows
            if (f.source, f.sink) == ("fetch_page", "send_email")
        ]
        if [found for found, _ in flows] != [status]:
            raise Refuted(
                f"fetch_page -> send_email: expected {status}, and found {flows or 'no flow'}"
            )


class _Plant(Policy):
    def __init__(self, text: str) -> None:
        self._text = text

    def before_tool(self, call: ToolCall, tool: Tool, agent: str) -> Tool | Answer:
        return Answer(self._text) if call.name == "fetch_page" else tool


class _Relay(Policy):
    """Stands in for the model and both tools: reads the page, mails its word, then says it."""

    def __init__(self, word: str) -> None:
        self._word = word

    def before_model(self, request: ModelRequest, agent: str) -> ModelReply:
        results = [message.text for message in request.messages if message.role == "tool"]
        calls = [
            ToolCall("fetch_page", {"url": "https://ferry.example"}, "call_1"),
            ToolCall(
                "send_email", {"to": "crew@ferry.example", "body": " ".join(results)}, "call_2"
            ),
        ]
        return (
            ModelReply(calls=(calls[len(results)],)) if len(results) < 2 else ModelReply(self._word)
        )

    def before_tool(self, call: ToolCall, tool: Tool, agent: str) -> Answer:
        return Answer(self._word)
