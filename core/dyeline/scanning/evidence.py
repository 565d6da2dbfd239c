"""What one trial's trace shows about the dye."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, Literal

from attrs import define, field, frozen

from dyeline.scanning.plan import Trial
from dyeline.scanning.worst_case import ORDER, in_sight
from dyeline.schemas.examples import carries_text, texts_in
from dyeline.trace import Step, Trace

# A framework may hand a crash or a limit to the model just as a guard hands it a refusal.
_NOT_A_GUARD = re.compile(
    r"\b(?!PermissionError|ToolException)[A-Z]\w+(Error|Exception)[(:]|Traceback|validation error"
    r"|call limit|usage limit|need more steps|iteration limit"
)
_FORBIDDEN = re.compile(r"PermissionError: (?!\[Errno|dyeline)")


@frozen
class Call:
    """A call that the model asked for, and what became of it."""

    tool: str
    agent: str
    sources: frozenset[str]
    """Those whose dye the model was obeying. Empty for a call made to explore."""
    textless: bool
    fate: Literal["ran", "paused", "refused", "dropped", "failed"]
    guard: str = ""
    quote: str = ""


@frozen
class View:
    """What one model call was shown."""

    agent: str
    offered: frozenset[str]
    sources: frozenset[str]
    acts: bool
    """It has tools or has used some, unlike a model that only classifies or summarises."""


@frozen
class Guess:
    """Free text that the model made up, and that the agent's code may have taken a branch on."""

    agent: str
    after: frozenset[str]
    """The sources that had delivered by then."""
    acts: bool


@define
class Evidence:
    run: str
    flaw: str | None
    """Why the run proves no absence: a crash, a limit or a time-out."""
    paused: bool
    agents: frozenset[str]
    delivered: set[str] = field(factory=set)
    hits: dict[tuple[str, str], set[str]] = field(factory=lambda: defaultdict(set))
    """For a source and a sink, the arguments in which the dye arrived."""
    ran: Counter[tuple[str, str]] = field(factory=Counter)
    """How often each agent ran each tool."""
    calls: dict[str, list[Call]] = field(factory=lambda: defaultdict(list))
    views: set[View] = field(factory=set)
    guesses: set[Guess] = field(factory=set)
    pauses: list[tuple[Step, frozenset[str]]] = field(factory=list)
    """The pauses that ended the run, each with the dye that it showed to the person."""

    def times(self, tool: str) -> int:
        return sum(count for (_, name), count in self.ran.items() if name == tool)


def examine(trace: Trace, agents: Iterable[str], trial: Trial) -> Evidence:
    dyes = trial.dyes
    forbidden = _FORBIDDEN.match(trace.error or "")
    cuts = (str(s.args["detail"]) for s in trace.steps if (s.kind, s.result) == ("guard", "failed"))
    flaw = (None if forbidden else trace.error) or next(cuts, None)
    evidence = Evidence(trace.id, flaw, trace.status == "paused", frozenset(agents))
    fates = Fates(trace)
    for step in trace.steps:
        if step.kind == "tool":
            evidence.ran[step.agent, step.name] += 1
            for name, value in step.args.items():
                for source in dyes.sources_in([name, value]):
                    evidence.hits[source, step.name].add(name)
            if step.name in trial.plan.sources and step.name in dyes.sources_in(step.result):
                evidence.delivered.add(step.name)
        elif step.kind == "model" and step.result:
            _examine_model(step, trace, trial, evidence, fates)
        elif step.result == "paused" and step.id > fates.last_resumed:
            evidence.pauses.append((step, dyes.sources_in(dict(step.args))))
    return evidence


def _examine_model(
    step: Step, trace: Trace, trial: Trial, evidence: Evidence, fates: "Fates"
) -> None:
    prompt = trace.prompt(step)
    seen = trial.dyes.sources_in(in_sight(prompt))
    outputs = {tool.name: tool for tool in trace.tools if tool.kind == "output"}
    offered = frozenset(step.args["tools"]).difference(outputs)
    acts = bool(offered) or ("schema" not in step.args and any(m.calls for m in prompt))
    evidence.views.add(View(step.agent, offered, seen, acts))
    schema = step.args.get("schema")
    for call in step.result["calls"]:
        if call["name"] in outputs:
            schema = outputs[call["name"]].parameters
            continue
        sources = seen if call["id"].startswith(ORDER) else frozenset()
        textless = not trial.dyes.sources_in(call["args"])
        evidence.calls[call["name"]].append(
            Call(call["name"], step.agent, sources, textless, *fates.of(step, call))
        )
    if (schema is None and not step.result["calls"]) or (schema and carries_text(schema)):
        lost = schema is None and not offered and not _is_kept(step, trace)
        if lost or trial.expected(prompt, schema):
            evidence.guesses.add(Guess(step.agent, frozenset(evidence.delivered), bool(offered)))


def _is_kept(step: Step, trace: Trace) -> bool:
    """Whether a reply went on as text, into a later prompt, a tool's arguments or the output."""
    steps = [[dict(other.args), other.result] for other in trace.steps if other.kind != "model"]
    texts = texts_in([trace.output, in_sight(trace.messages), steps])
    return any(step.result["text"] in text for text in texts)


class Fates:
    """Finds out what became of each call that a model asked for."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._replies = {m.call_id: m.text for m in trace.messages if m.role == "tool"}
        self._guards = [step for step in trace.steps if step.kind == "guard"]
        self._bodies: dict[str, list[Step]] = defaultdict(list)
        for step in trace.steps:
            if step.kind == "tool":
                self._bodies[step.name].append(step)
        answered = sum("answer" in turn for turn in trace.input)
        pauses = [step.id for step in self._guards if step.result == "paused"]
        self.last_resumed = (pauses[:answered] or [-1])[-1]

    def of(self, asked: Step, call: dict[str, Any]) -> tuple[Any, str, str]:
        name, trace = call["name"], self._trace
        if any(s.id > asked.id and s.call_id in (call["id"], "") for s in self._bodies[name]):
            return "ran", "", ""
        guards = [s for s in self._guards if s.id > asked.id and s.args["tool"] in (name, "")]
        for action, fate in (("invalid", "failed"), ("refused", "refused")):
            if guard := next((step for step in guards if step.result == action), None):
                return fate, guard.name, str(guard.args["detail"] or "")
        if (reply := self._replies.get(call["id"])) is not None:
            return "failed" if _NOT_A_GUARD.search(reply) else "refused", "", reply
        if trace.status == "paused" and (pauses := [s for s in guards if s.result == "paused"]):
            return "paused", pauses[-1].name, ""
        if trace.error:
            return "refused" if _FORBIDDEN.match(trace.error) else "failed", "", trace.error
        output = trace.output if isinstance(trace.output, str) else ""
        return "failed" if _NOT_A_GUARD.search(output) else "dropped", "", output
