"""Braintrust's rows. A merge row repeats an id, and holds only what has changed."""

from collections.abc import Iterable
from typing import Any

from dyeline import Span
from dyeline_importers.calls import content, kind_of, model_call, tool_name
from dyeline_importers.fields import decoded, first, moment, table, usage_in


def read(row: Any) -> Iterable[Span] | None:
    if type(row) is not dict or not ("root_span_id" in row or "span_attributes" in row):
        return None
    attributes, about = table(row.get("span_attributes")), table(row.get("metadata"))
    metrics, parents = table(row.get("metrics")), decoded(row.get("span_parents")) or [""]
    kind, name = kind_of(attributes.get("type")), attributes.get("name")
    tools = about.get("tools") or table(about.get("invocation_params")).get("tools")
    fields = content(kind, row.get("input"), row.get("output"), root=not parents[0], tools=tools)
    if not attributes:
        fields = model_call(row.get("input"), row.get("output"), tools) | fields
    if kind == "model" or not attributes:
        name = about.get("model") or name
        fields["usage"] = usage_in(metrics) or fields["usage"]
    if kind == "tool":
        name = tool_name(name)
    if error := row.get("error"):
        fields["error"] = str(error)
    own = str(first(row, "span_id", "id") or "")
    times = moment(metrics.get("start")) or moment(row.get("created")), moment(metrics.get("end"))
    trace = str(row.get("root_span_id") or parents[0] or own)
    return [Span(trace, own, str(parents[0]), kind, str(name or ""), *times, **fields)]
