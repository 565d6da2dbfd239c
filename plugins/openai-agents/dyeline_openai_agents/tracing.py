"""Keeps an experiment out of the SDK's own tracing, which uploads what it sees."""

from typing import Any

from agents.tracing.spans import NoOpSpan
from agents.tracing.traces import NoOpTrace


def no_trace(*_call: Any, **_options: Any) -> NoOpTrace:
    return NoOpTrace()  # type: ignore[no-untyped-call]


def no_span(
    _seam: object, _original: object, _provider: object, /, span_data: Any, *_: Any, **_options: Any
) -> NoOpSpan[Any]:
    return NoOpSpan(span_data)
