"""Makes a run out of its spans, and notes what the export lacked."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

from attrs import evolve

from dyeline.importing.collecting import MAX_NESTING
from dyeline.importing.outline import Call, outline, turns
from dyeline.importing.pairing import paired
from dyeline.journal import Journal
from dyeline.model import Message
from dyeline.span import Span
from dyeline.store.files import check_depth
from dyeline.store.store import IMPORTED
from dyeline.topology import Tool
from dyeline.trace import Step, Trace

_canonical = json.JSONEncoder(sort_keys=True, check_circular=False, default=str).encode


def assemble(spans: Collection[Span], tags: tuple[str, ...]) -> Trace:
    head, journal = next(iter(spans)), Journal()
    if head.kind in ("conversation", "message"):
        log = tuple(message for span in spans for message in span.messages)
        roots = [evolve(head, messages=log)]
        calls = paired(list(turns(roots[0])), log)
        tasks = [one.text for one in log if one.role == "user"]
    else:
        calls, roots = outline(spans)
        calls, log = paired(calls), ()
        prompt = next((call.span.messages for call in calls if call.span.kind == "model"), ())
        asked = [one.text for one in prompt if one.role == "user"][-1:]
        tasks = [root.task for root in roots if root.task][:1] or asked
    began = min([span.started for span in spans if span.started], default=0.0)
    ended = max([span.ended for span in spans if span.ended], default=began)
    ids: dict[Call | None, int] = {}
    for call in calls:
        ids[call] = len(ids)
        journal.steps.append(_step(call, ids.get(call.parent), began, journal))
    messages = log or tuple(journal.messages)
    tools = _tools(calls)
    check_depth(
        [
            [call.args for one in messages for call in one.calls],
            [t.parameters for t in tools],
        ],
        MAX_NESTING + 1,
    )
    outermost = (step for step in reversed(journal.steps) if step.parent is None)
    last = next((step for step in outermost if step.kind == "model" and step.result), None)
    error = next((root.error for root in roots if root.error), None)
    return Trace(
        _identity(head.trace, journal.steps, messages),
        origin=IMPORTED,
        status="failed" if error else "ok",
        input=tuple({"text": text} for text in tasks),
        output=last and last.result["text"],
        error=error,
        started=datetime.fromtimestamp(began, UTC).isoformat(timespec="milliseconds") * bool(began),
        seconds=_span_of(began, ended),
        steps=tuple(journal.steps),
        messages=messages,
        tools=tools,
        tags=tags,
        imported=True,
        external_id=head.trace,
        lacks=_lacks(calls, tools, timed=bool(began), tasked=bool(tasks)),
    )


def _span_of(start: float | None, end: float | None) -> float:
    return round(end - start, 6) if start and end and end > start else 0.0


def _step(call: Call, parent: int | None, began: float, journal: Journal) -> Step:
    span = call.span
    args: Any = span.args or {}
    result = None if span.error else span.result
    if is_model := span.kind == "model":
        sent = journal.ranges(span.messages) if call.sent is None else [[0, call.sent]][: call.sent]
        args = {"messages": sent, "tools": [t.name for t in span.tools]}
        if (result := span.reply) is not None:
            asked = [{"name": one.name, "args": one.args, "id": one.id} for one in result.calls]
            result = {"text": result.text, "calls": asked}
            check_depth(asked, MAX_NESTING + 1)
    return Step(
        len(journal.steps),
        "model" if is_model else "tool",
        span.name or span.kind,
        args,
        result,
        call.agent,
        parent,
        span.call_id,
        error=span.error,
        usage=span.usage,
        started=_span_of(began, call.started),
        # With no duration, a call counts as one that never returned, and cannot answer a replay.
        seconds=_span_of(span.started, span.ended) if result is not None or span.error else None,
    )


def _tools(calls: list[Call]) -> tuple[Tool, ...]:
    tools: dict[str, Tool] = {}
    for call in calls:
        span = call.span
        for tool in span.tools:
            if span.kind == "model" or tool.name not in tools:
                tools[tool.name] = tool
        if span.kind == "retriever":
            tools[span.name] = Tool(span.name, kind="retriever")
    return tuple(tools.values())


def _identity(external_id: str, steps: list[Step], messages: tuple[Message, ...]) -> str:
    """From the content too, as two systems may use one id. Times are left out, as they get rounded."""
    calls = [
        (step.name, step.result and step.result["text"] if step.kind == "model" else step.call_id)
        for step in steps
    ]
    tools = [(step.args, step.result) for step in steps if step.kind == "tool"]
    content = [external_id, calls, tools, [one.text for one in messages]]
    return hashlib.sha256(_canonical(content).encode()).hexdigest()[:12]


def _lacks(
    calls: list[Call], tools: tuple[Tool, ...], *, timed: bool, tasked: bool
) -> tuple[str, ...]:
    if not calls:
        return ("any model call or tool call",)
    missing = []
    described = {tool.name for tool in tools if tool.parameters or tool.kind == "retriever"}
    for call in calls:
        span = call.span
        held: dict[str, object]
        if span.kind == "model":
            held = {
                "the prompt": span.messages and call.sent != 0,
                "the reply": span.reply or span.error,
                "the token counts": span.usage or span.error,
            }
        else:
            held = {
                "the arguments": span.args is not None,
                "the result": span.result is not None or span.error,
                "the schema": span.name in described,
                "a span": span.trace,
            }
        if not all(held.values()):
            missing += [f"{part} of {span.name or span.kind}" for part in held if not held[part]]
    named = (what + f" ({count} calls)" * (count > 1) for what, count in Counter(missing).items())
    return (*named, *["times"] * (not timed), *["the user's message"] * (not tasked))
