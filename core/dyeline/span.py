"""One piece of a run, as another tool's export has it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from attrs import define

from dyeline.model import Message, ModelReply, Usage
from dyeline.topology import Tool

SpanKind = Literal[
    "model",
    "tool",
    "retriever",
    "agent",  # names the agent of the calls inside it
    "other",  # only links its children to its parent
    "unknown",  # a tool's call, if a model in the run knows a tool of its name
    "event",  # the next `messages` of its parent's prompt, or its `reply`
    "conversation",  # a whole run, in `messages`
    "message",  # the next of the `messages` of a file's conversation
]


@define
class Span:
    """A draft, which an importer and then dyeline fill in. Leave out what the export lacks.

    Spans with the same `trace` and `id` are merged.
    """

    trace: str
    """The run's id in the system that made it."""
    id: str = ""
    parent: str = ""
    kind: SpanKind = "unknown"
    name: str = ""
    started: float | None = None
    """Seconds since 1970."""
    ended: float | None = None
    messages: tuple[Message, ...] = ()
    reply: ModelReply | None = None
    tools: tuple[Tool, ...] = ()
    usage: Usage | None = None
    args: Mapping[str, Any] | None = None
    result: Any = None
    call_id: str = ""
    error: str | None = None
    task: str = ""
    """For a run's outermost span: what the user asked."""


Importer = Callable[[Any], Iterable[Span] | None]
"""Gives the spans in one JSON value, or None if the value is not in its format."""
