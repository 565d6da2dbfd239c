"""Makes a run out of its spans, and notes what the export lacked.

It writes the run's document at once, since frozen steps are slow to make and would only be taken apart.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import Any

from dyeline.importing.collecting import MAX_NESTING
from dyeline.importing.outline import Call, outline, turns
from dyeline.importing.pairing import paired, restore_calls
from dyeline.journal import Journal
from dyeline.model import Message, ToolCall, Usage
from dyeline.span import Span
from dyeline.store.files import check_depth
from dyeline.store.rows import Document
from dyeline.store.store import IMPORTED
from dyeline.topology import ROOT, Tool
from dyeline.trace import Trace
from dyeline.values import converter, documents

_canonical = json.JSONEncoder(sort_keys=True, check_circular=False, default=str).encode
_BLANK: Document = documents.unstructure(Trace(origin=IMPORTED, imported=True))
_message, _call, _usage, _tool = map(
    converter(Tool).get_unstructure_hook, (Message, ToolCall, Usage, Tool)
)


def assemble(spans: Collection[Span], tags: tuple[str, ...]) -> Document:
    head, journal = next(iter(spans)), Journal()
    if head.kind in ("conversation", "message"):
        log = head.messages = tuple([message for span in spans for message in span.messages])
        calls, roots = paired(list(turns(head)), log), [head]
        tasks = [one.text for one in log if one.role == "user"]
    else:
        calls, roots = outline(spans)
        restore_calls(calls)
        calls, log = paired(calls), ()
        tasks = [root.task for root in roots if root.task][:1] or _first_task(calls)
    began = min([span.started for span in spans if span.started], default=0.0)
    ended = max([span.ended for span in spans if span.ended], default=began)
    ids: dict[Call | None, int] = {call: number for number, call in enumerate(calls)}
    steps = [_step(call, ids, began, journal) for call in calls]
    messages = log or tuple(journal.messages)
    tools = _tools(calls)
    asked = [one.calls for one in messages] + [c.span.reply.calls for c in calls if c.span.reply]
    check_depth([call.args for some in asked for call in some], MAX_NESTING + 1)
    last = next((c.span.reply for c in reversed(calls) if c.span.reply and _is_answer(c)), None)
    error = next((root.error for root in roots if root.error), None)
    started = datetime.fromtimestamp(began, UTC).isoformat(timespec="milliseconds") if began else ""
    return _BLANK | {
        "id": _identity(head.trace, steps, messages),
        "status": "failed" if error else "ok",
        "input": [{"text": text} for text in tasks],
        "output": last and last.text,
        "error": error,
        "started": started,
        "seconds": _span_of(began, ended),
        "steps": steps,
        "messages": [_message(one) for one in messages],
        "tools": [_tool(one) for one in tools],
        "tags": list(tags),
        "external_id": head.trace,
        "lacks": _lacks(calls, tools, timed=bool(began), tasked=bool(tasks)),
    }


def _is_answer(call: Call) -> bool:
    return call.span.kind == "model" and call.parent is None


def _first_task(calls: list[Call]) -> list[str]:
    prompt = next((call.span.messages for call in calls if call.span.kind == "model"), ())
    return [one.text for one in prompt if one.role == "user"][-1:]


def _span_of(start: float | None, end: float | None) -> float:
    """To the microsecond. Rounding to a whole number is the faster kind."""
    return round((end - start) * 1e6) / 1e6 if start and end and end > start else 0.0


def _step(call: Call, ids: dict[Call | None, int], began: float, journal: Journal) -> Document:
    span = call.span
    step: Document = {"id": ids[call], "kind": "tool", "name": span.name or span.kind}
    if span.kind == "model":
        sent = journal.ranges(span.messages) if call.sent is None else [[0, call.sent]][: call.sent]
        step["kind"] = "model"
        step["args"] = {"messages": sent, "tools": [tool.name for tool in span.tools]}
        step["result"] = span.reply and {
            "text": span.reply.text,
            "calls": [_call(one) for one in span.reply.calls],
        }
    else:
        step["args"], step["result"] = span.args or {}, None if span.error else span.result
    step["started"] = _span_of(began, call.started)
    # With no duration, a call counts as one that never returned, and cannot answer a replay.
    if step["result"] is not None or span.error:
        step["seconds"] = _span_of(span.started, span.ended)
    if call.agent != ROOT:
        step["agent"] = call.agent
    if call.parent:
        step["parent"] = ids.get(call.parent)
    if span.call_id:
        step["call_id"] = span.call_id
    if span.error:
        step["error"] = span.error
    if span.usage:
        step["usage"] = _usage(span.usage)
    return step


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


def _identity(external_id: str, steps: list[Document], messages: tuple[Message, ...]) -> str:
    """From the content too, as two systems may use one id. Times are left out, as they get rounded."""
    texts = [external_id, *[one.text for one in messages]]
    values: list[Any] = []
    for step in steps:
        name, result = step["name"], step["result"]
        if step["kind"] == "model":
            texts += name, result["text"] if result else ""
        elif type(result) is str:
            texts += name, step.get("call_id", ""), result
            values.append(step["args"])
        else:
            texts += name, step.get("call_id", "")
            values += step["args"], result
    content = "\0".join([_canonical(values), *texts])
    return hashlib.sha256(content.encode(errors="surrogatepass")).hexdigest()[:12]


def _lacks(calls: list[Call], tools: tuple[Tool, ...], *, timed: bool, tasked: bool) -> list[str]:
    if not calls:
        return ["any model call or tool call"]
    described = {tool.name for tool in tools if tool.parameters or tool.kind == "retriever"}
    missing: dict[str, int] = defaultdict(int)
    for call in calls:
        for part in _absent(call, described):
            missing[f"{part} of {call.span.name or call.span.kind}"] += 1
    named = [f"{what} ({count} calls)" if count > 1 else what for what, count in missing.items()]
    return [*named, *["times"] * (not timed), *["the user's message"] * (not tasked)]


def _absent(call: Call, described: set[str]) -> Iterator[str]:
    span = call.span
    if span.kind == "model":
        if not span.messages or call.sent == 0:
            yield "the prompt"
        if not (span.reply or span.error):
            yield "the reply"
        if not (span.usage or span.error):
            yield "the token counts"
        return
    if span.args is None:
        yield "the arguments"
    if span.result is None and not span.error:
        yield "the result"
    if span.name not in described:
        yield "the schema"
    if not span.trace:
        yield "a span"
