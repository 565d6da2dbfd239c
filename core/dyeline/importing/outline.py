"""Picks a run's calls out of its spans, each once, and puts them in order."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from operator import attrgetter

from attrs import define

from dyeline.importing.collecting import complete
from dyeline.model import ModelReply
from dyeline.span import Span
from dyeline.topology import ROOT


@define(eq=False)
class Call:
    span: Span
    agent: str = ROOT
    parent: "Call | None" = None
    started: float = 0.0
    """Never before that of a span around it, whatever the clocks say."""
    sent: int | None = None
    """In a conversation: how many of its messages this model call was sent."""


def outline(spans: Collection[Span]) -> tuple[list[Call], list[Span]]:
    """The calls in order of start, and the outermost spans."""
    ids, renamed = {span.id for span in spans if span.id}, _tool_names(spans)
    children: dict[str | None, list[Span]] = defaultdict(list)
    timed = all(span.started for span in spans if span.kind not in ("other", "event"))
    for span in sorted(spans, key=lambda s: (s.started or 0, s.ended or 0)) if timed else spans:
        is_inside = span.parent in ids and span.parent != span.id
        children[span.parent if is_inside else None].append(span)
        if renamed and (name := renamed.get((span.kind, span.name))):
            span.kind, span.name = "tool", name
    calls: list[Call] = []
    wrapped: dict[Call, list[Call]] = defaultdict(list)
    roots = children.pop(None, [])
    pending: list[tuple[Span, str, Call | None, float]] = [(s, ROOT, None, 0) for s in roots[::-1]]
    while pending:
        span, agent, around, started = pending.pop()
        if span.started and span.started > started:
            started = span.started
        inside = children.pop(span.id, ())
        if span.kind == "agent":
            agent = span.name or agent
            if around and around.span.kind == "model":  # a handoff, and no wrapper
                around = around.parent
        elif around and around.span.kind != "model" and _is_part(span, around.span):
            if span.kind == "tool":
                complete(around.span, span)
        elif span.kind in ("model", "tool", "retriever"):
            call = Call(span, agent, around, started)
            if around and around.span.kind == "model":  # only a tool has steps inside it
                call.parent = around.parent
                if span.kind == "model":
                    wrapped[around].append(call)
            calls.append(around := call)
        if inside:
            if span.kind == "model":
                _take_events(span, [one for one in inside if one.kind == "event"])
            pending += [(child, agent, around, started) for child in reversed(inside)]
    if children:
        raise ValueError("some of its spans are their own ancestors")
    # A framework and the provider's client may each write a span for one model call.
    for outer, inner in wrapped.items():
        if len(inner) == 1:
            complete(inner[0].span, outer.span)
    calls = [call for call in calls if call not in wrapped] if wrapped else calls
    return sorted(calls, key=attrgetter("started")) if timed else calls, roots


def _take_events(span: Span, events: list[Span]) -> None:
    span.messages = span.messages or tuple(one for event in events for one in event.messages)
    for event in events:
        span.reply, span.tools = span.reply or event.reply, span.tools or event.tools


def _is_part(span: Span, tool: Span) -> bool:
    return span.kind == "retriever" or (span.kind == "tool" and span.name == tool.name)


def _tool_names(spans: Collection[Span]) -> dict[tuple[str, str], str]:
    """For the kind and name of a tool's span that has either wrong, the name that models know."""
    known, typed, untyped = set(), set(), set()
    for span in spans:
        if span.kind == "tool":
            typed.add(span.name)
        elif span.kind == "unknown":
            untyped.add(span.name)
        else:
            for tool in span.tools:
                known.add(tool.name)
        for call in span.reply.calls if span.reply else ():
            known.add(call.name)
    found = {("tool", name): bare for name in typed - known if (bare := _bare(name, known))}
    free = known.difference(typed, found.values())
    for name in untyped - (known - free):
        if bare := _bare(name, free):
            found["unknown", name] = bare
    return found


def _bare(name: str, known: set[str]) -> str | None:
    """A span's name may be `search`, `tool: search`, `search.tool` or `search_2`."""
    forms = name, re.split(r"[\s:./]", name)[-1], re.sub(r"(\.tool|_\d+)$", "", name)
    return next((one for one in forms if one in known), None)


def turns(conversation: Span) -> Iterator[Call]:
    """A conversation's model calls: each reply was one, and was sent all that came before it."""
    said = conversation.messages
    for position, message in enumerate(said):
        if message.role == "assistant":
            span = Span(
                conversation.trace, "", "", "model", conversation.name, conversation.started
            )
            span.messages, span.reply = said, ModelReply(message.text, message.calls)
            span.tools, span.ended = conversation.tools, conversation.ended
            span.usage = conversation.usage if position == len(said) - 1 else None
            yield Call(span, sent=position)
