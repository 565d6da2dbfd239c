"""Picks a run's calls out of its spans, each once, and puts them in order."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from attrs import define, evolve

from dyeline.importing.collecting import merged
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
    ids, tools = {span.id for span in spans if span.id}, _tool_names(spans)
    children: dict[str | None, list[Span]] = defaultdict(list)
    timed = all(span.started for span in spans if span.kind != "other")
    for span in sorted(spans, key=lambda s: (s.started or 0, s.ended or 0)) if timed else spans:
        is_inside = span.parent in ids and span.parent != span.id
        children[span.parent if is_inside else None].append(span)
    calls: list[Call] = []
    wrapped: dict[Call, list[Call]] = defaultdict(list)
    roots = children.pop(None, [])
    pending: list[tuple[Span, str, Call | None, float]] = [(s, ROOT, None, 0) for s in roots[::-1]]
    while pending:
        span, agent, around, started = pending.pop()
        started = max(started, span.started or 0)
        inside = children.pop(span.id, ())
        if (name := tools.get((span.kind, span.name))) and (span.kind, span.name) != ("tool", name):
            span = evolve(span, kind="tool", name=name)
        if span.kind == "agent":
            agent = span.name or agent
            if around and around.span.kind == "model":  # a handoff, and no wrapper
                around = around.parent
        elif around and around.span.kind != "model" and _is_part(span, around.span):
            around.span = merged(around.span, span) if span.kind == "tool" else around.span
        elif span.kind in ("model", "tool", "retriever"):
            call = Call(span, agent, around, started)
            if around and around.span.kind == "model":  # only a tool has steps inside it
                call.parent = around.parent
                if span.kind == "model":
                    wrapped[around].append(call)
            calls.append(around := call)
        if inside:
            pending += [(child, agent, around, started) for child in reversed(inside)]
    if children:
        raise ValueError("some of its spans are their own ancestors")
    # A framework and the provider's client may each write a span for one model call.
    for outer, inner in wrapped.items():
        if len(inner) == 1:
            inner[0].span = merged(inner[0].span, outer.span)
    calls = [call for call in calls if call not in wrapped]
    return sorted(calls, key=lambda call: call.started) if timed else calls, roots


def _is_part(span: Span, tool: Span) -> bool:
    return span.kind == "retriever" or (span.kind == "tool" and span.name == tool.name)


def _tool_names(spans: Collection[Span]) -> dict[tuple[str, str], str]:
    """For each kind and name of a span that is a tool's call, the name that models know the tool by."""
    known = {tool.name for span in spans if span.kind == "model" for tool in span.tools}
    known |= {call.name for span in spans if span.reply for call in span.reply.calls}

    def bare(kind: str, free: set[str]) -> dict[tuple[str, str], str]:
        """A span's name may be `search`, `tool: search`, `search.tool` or `search_2`."""
        names = {span.name for span in spans if span.kind == kind}
        found = {(kind, name): name for name in names & free}
        for name in names - known:
            forms = re.split(r"[\s:./]", name)[-1], re.sub(r"(\.tool|_\d+)$", "", name)
            if form := next((one for one in forms if one in free), None):
                found[kind, name] = form
        return found

    typed = bare("tool", known)
    return typed | bare("unknown", known - set(typed.values()))


def turns(conversation: Span) -> Iterator[Call]:
    """A conversation's model calls: each reply was one, and was sent all that came before it."""
    said = conversation.messages
    for position, message in enumerate(said):
        if message.role == "assistant":
            reply = ModelReply(message.text, message.calls)
            usage = conversation.usage if position == len(said) - 1 else None
            span = evolve(conversation, kind="model", reply=reply, usage=usage)
            yield Call(span, sent=position)
