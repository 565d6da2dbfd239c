"""Braintrust's rows. A merge row repeats an id, and holds only what has changed."""

from typing import Any

from dyeline import Span
from dyeline_importers.calls import fill, fill_model_call, kind_of, tool_name
from dyeline_importers.codec import decoded
from dyeline_importers.fields import first, table, usage_in
from dyeline_importers.times import moment


def read(row: Any) -> list[Span] | None:
    if type(row) is not dict:
        return None
    if "root_span_id" not in row and "span_attributes" not in row:
        # Scores and feedback are merged into a row by its id alone.
        return (
            [] if "_is_merge" in row and first(row, ("input", "output", "error")) is None else None
        )
    attributes, about = table(row.get("span_attributes")), table(row.get("metadata"))
    metrics, parents = table(row.get("metrics")), decoded(row.get("span_parents")) or [""]
    kind, name = kind_of(attributes.get("type")), attributes.get("name")
    if about.get("tool_type") == "function_call":  # it only repeats what a model asked for
        kind = "other"
    own, parent = str(first(row, ("span_id", "id")) or ""), str(parents[0] or "")
    span = Span(str(row.get("root_span_id") or parent or own), own, parent, kind)
    span.started = moment(metrics.get("start")) or moment(row.get("created"))
    span.ended = moment(metrics.get("end"))
    if kind == "model" or not attributes:
        tools = about.get("tools") or table(about.get("invocation_params")).get("tools")
        fill_model_call(span, row.get("input"), row.get("output"), tools)
        if (
            span.messages
            and span.messages[-1].role == "system"
            and about.get("provider") == "anthropic"
        ):
            span.messages = span.messages[-1], *span.messages[:-1]  # its wrapper logs this one last
        name, span.usage = about.get("model") or name, usage_in(metrics) or span.usage
    if kind != "model":
        fill(span, row.get("input"), row.get("output"))
    span.name = tool_name(name) if kind == "tool" else str(name or "")
    if error := row.get("error"):
        span.error = str(error)
    return [span]
