"""Langfuse's traces and observations."""

from typing import Any

from dyeline import Span
from dyeline_importers.calls import TOOL_NAME, fill, kind_of, task_in, tool_name
from dyeline_importers.codec import decoded
from dyeline_importers.fields import first, table, usage_in
from dyeline_importers.times import moment


def read(record: Any) -> list[Span] | None:
    if type(record) is not dict:
        return None
    if type(record.get("observations")) is list:
        trace = table(record.get("trace")) or record
        # A list of traces names each one's observations by id alone.
        listed = (
            *record["observations"],
            *((trace is not record and trace.get("observations")) or ()),
        )
        spans = [_span(one, trace.get("id")) for one in listed if type(one) is not str]
        if "id" not in trace:
            return spans
        task, started = task_in(trace.get("input")), moment(trace.get("timestamp"))
        return [Span(str(trace["id"]), "trace", kind="other", started=started, task=task), *spans]
    is_observation = "id" in record and "type" in record and first(record, ("traceId", "trace_id"))
    return (
        [_span(record, None)]
        if is_observation and not record.keys() & {"run_type", "role"}
        else None
    )


def _span(seen: dict[str, Any], trace: Any) -> Span:
    kind, given = kind_of(seen.get("type")), decoded(seen.get("input"))
    parent = first(seen, ("parentObservationId", "parent_observation_id"))
    about, tools = table(seen.get("metadata")), None
    # What came in through OpenTelemetry keeps its attributes.
    if tool := first(table(about.get("attributes")), TOOL_NAME):
        kind = "tool" if kind == "unknown" else kind
    if kind == "model" and type(given) is list:
        # The LangChain handler lists the tools on offer among the messages.
        tools = [one["content"] for one in given if _is_definition(one)]
        given = [one for one in given if not _is_definition(one)]
    trace, own = str(first(seen, ("traceId", "trace_id")) or trace or ""), str(seen["id"])
    span = Span(trace, own, str(parent or ""), kind, str(seen.get("name") or ""))
    span.started = moment(first(seen, ("startTime", "start_time")))
    span.ended = moment(first(seen, ("endTime", "end_time")))
    fill(span, given, seen.get("output"), tools or about.get("tools"))
    if kind == "tool":
        span.name = str(tool or tool_name(span.name))
    elif kind == "model":
        span.name = str(
            first(seen, ("model", "providedModelName", "provided_model_name")) or span.name
        )
        counts = first(seen, ("usageDetails", "usage_details"))
        span.usage = usage_in(counts, seen.get("usage"), seen) or span.usage
    if seen.get("level") == "ERROR":
        span.error = str(first(seen, ("statusMessage", "status_message")) or "Error")
    return span


def _is_definition(message: Any) -> bool:
    if type(message) is not dict or message.get("role") != "tool" or "tool_call_id" in message:
        return False
    return bool(table(message.get("content")).keys() & {"function", "input_schema", "parameters"})
