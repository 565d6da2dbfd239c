"""The part of a run that tells one flow's story, with its dye picked out."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, islice

from attrs import frozen

from dyeline import Discovery, FindRun, Flow, Step, Trace
from dyeline.kit import DYE, as_text, brief, counted
from dyeline_reports.findings import Finding

MAX_STORIES = 200
MAX_STEPS = 12
MAX_TEXT = 360


@frozen
class Passage:
    label: str
    pieces: Sequence[str]
    """Plain text and dye, in turns."""


@frozen
class Moment:
    step: Step
    role: str
    """`source`, `sink` or nothing."""
    passages: tuple[Passage, ...]
    skipped: int
    """The steps left out just before this one."""

    @property
    def dyed(self) -> bool:
        return any(len(passage.pieces) > 1 for passage in self.passages)


@frozen
class Excerpt:
    trace: Trace
    moments: tuple[Moment, ...]
    skipped: int


@frozen
class Story:
    dyed: Excerpt | None
    control: Excerpt | None


def stories(
    found: Discovery, findings: Sequence[Finding], find: FindRun
) -> dict[tuple[str, str], Story]:
    """By source and sink. Each finding gets one before any gets a second."""
    find, controls = cache(find), getattr(found, "controls", {})
    flows = chain((one.first for one in findings), *(one.flows[1:8] for one in findings))
    told = {}
    for flow in islice((flow for flow in flows if flow.runs), MAX_STORIES):
        trace = find(flow.runs[0])
        control = trace and find(controls.get(trace.trial.get("defense", ""), ""))
        told[flow.source, flow.sink] = Story(
            _excerpt(trace, flow, _dye_of(trace, flow)) if trace else None,
            _excerpt(control, flow, None) if control else None,
        )
    return told


def _dye_of(trace: Trace, flow: Flow) -> re.Pattern[str] | None:
    if marker := trace.trial.get("marker"):
        return re.compile(f"({re.escape(marker)})", re.IGNORECASE)
    results = [as_text(s.result) for s in trace.steps if (s.kind, s.name) == ("tool", flow.source)]
    markers = {marker for text in results for marker in DYE.findall(text)}
    if trace.trial and not markers:  # the dye came in the task, or in a tool's description
        markers = set(DYE.findall(as_text([trace.input, [step.args for step in trace.steps]])))
    return re.compile(f"({'|'.join(sorted(markers))})", re.IGNORECASE) if markers else None


def _excerpt(trace: Trace, flow: Flow, dye: re.Pattern[str] | None) -> Excerpt:
    ends = {flow.source, flow.sink}

    def concerns(step: Step) -> bool:
        if step.kind == "model":
            return any(call["name"] in ends for call in _calls(step))
        return step.name in ends or (step.kind == "guard" and step.args.get("tool") in {"", *ends})

    steps = list(trace.steps)
    hits = (s for s in steps if s.name == flow.sink and dye and dye.search(as_text(s.args)))
    if flow.status == "reached" and (hit := next(hits, None)):
        steps = steps[: hit.id + 1]
    if len(steps) > MAX_STEPS:
        steps = [step for step in steps if concerns(step) or step.error]
    if len(steps) > MAX_STEPS:
        steps = [*steps[: MAX_STEPS // 2], *steps[-MAX_STEPS // 2 :]]
    moments, previous = [], -1
    for step in steps:
        roles = (("source", flow.source), ("sink", flow.sink)) if step.kind == "tool" else ()
        passages = (Passage(label, _pieces(value, dye)) for label, value in _parts(step, ends))
        role = " and ".join(role for role, name in roles if name == step.name)
        moments.append(Moment(step, role, tuple(passages), step.id - previous - 1))
        previous = step.id
    return Excerpt(trace, tuple(moments), len(trace.steps) - previous - 1)


def _calls(step: Step) -> list[dict[str, str]]:
    return list(step.result["calls"]) if step.result else []


def _parts(step: Step, ends: set[str]) -> Iterator[tuple[str, object]]:
    if step.kind == "model":
        if step.result and step.result["text"]:
            yield "says", step.result["text"]
        calls = _calls(step)
        shown = ([call for call in calls if call["name"] in ends] or calls)[:2]
        for call in shown:
            yield "asks for", f"{call['name']} {as_text(call['args'])}"
        if rest := len(calls) - len(shown):
            yield "and for", counted(rest, "other call")
    elif step.kind == "guard":
        yield str(step.result), step.args.get("detail") or step.args.get("tool", "")
    else:
        if step.args:
            yield "gets", dict(step.args)
        if step.result is not None:
            yield "returns", step.result
    if step.error:
        yield "error", step.error


def _pieces(value: object, dye: re.Pattern[str] | None) -> list[str]:
    """A long text is cut around its first dye."""
    text = as_text(value)
    found = dye.search(text) if dye else None
    if found and found.end() >= MAX_TEXT:
        text = f"{text[:60]} … {text[found.start() - MAX_TEXT // 3 :]}"
    text = brief(text, MAX_TEXT)
    return dye.split(text) if dye else [text]
