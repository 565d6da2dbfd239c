"""OpenTelemetry spans: in OTLP's envelopes, and as SDKs, Phoenix, Logfire and MLflow dump them."""

import base64
from typing import Any

from dyeline import Span
from dyeline_importers.calls import kind_of
from dyeline_importers.conventions import fill_event, fill_from
from dyeline_importers.fields import first, table
from dyeline_importers.times import moment

_ERRORS = {2, "2", "ERROR", "STATUS_CODE_ERROR", "Error", "error", "StatusCode.ERROR"}
_SPAN_SCOPES = "scopeSpans", "scope_spans", "instrumentationLibrarySpans"
_TRACE = "traceId", "trace_id", "context.trace_id", "request_id"
_OWN = "spanId", "span_id", "context.span_id"
_PARENT = "parentSpanId", "parent_span_id", "parent_id", "parentId", "parentSpanContext", "parent"
_STARTED = (
    *("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime"),
    *("start_timestamp", "start_time_ns"),
)
_ENDED = tuple(key.replace("start", "end") for key in _STARTED)


def read(record: Any) -> list[Span] | None:
    if type(record) is not dict:
        return None
    if (resources := first(record, ("resourceSpans", "resource_spans", "batches"))) is not None:
        return list(map(_span, _inside(resources, _SPAN_SCOPES, ("spans",))))
    if (resources := first(record, ("resourceLogs", "resource_logs"))) is not None:
        logs = _inside(resources, ("scopeLogs", "scope_logs"), ("logRecords", "log_records"))
        return list(filter(None, map(_event, logs)))
    if "resourceMetrics" in record:  # a collector may write all its signals to one file
        return []
    if type(record.get("spans")) is list and (trace := first(record, ("traceId", "trace_id"))):
        return [_span({"trace_id": trace} | span) for span in record["spans"]]
    match record.get("columns"):
        case [{"name": _, "values": _}, *_] as columns:  # the result of a Logfire query
            names = [column["name"] for column in columns]
            rows = zip(*(column["values"] for column in columns), strict=True)
            return [_span(dict(zip(names, row, strict=True))) for row in rows]
    is_span = first(_ids(record), _OWN) is not None
    return [_span(record)] if is_span and first(record, ("name", "span_name")) is not None else None


def _inside(resources: Any, scopes: tuple[str, ...], items: tuple[str, ...]) -> list[Any]:
    found: list[Any] = []
    for resource in resources:
        for scope in first(resource, scopes) or ():
            found += first(scope, items) or ()
    return found


def _ids(span: dict[str, Any]) -> dict[str, Any]:
    if "spanId" in span or "span_id" in span:
        return span
    return table(first(span, ("context", "spanContext", "_spanContext"))) or span


def _span(given: dict[str, Any]) -> Span:
    ids, name = _ids(given), str(given.get("name") or given.get("span_name") or "")
    span = Span(
        _id(first(ids, _TRACE), 16),
        _id(first(ids, _OWN), 8),
        _id(first(given, _PARENT), 8),
        "unknown",
        name,
        moment(first(given, _STARTED)),
        moment(first(given, _ENDED)),
    )
    if not (span.trace and span.id):
        raise ValueError(f"the span {name!r} lacks its id or its trace's")
    events = []
    for event in given.get("events") or given.get("span_events") or ():
        events.append((str(event.get("name")), _attributes(event.get("attributes"))))
    fill_from(span, _all_attributes(given), events)
    span.error = _error(given, events) or span.error
    return span


def _all_attributes(span: dict[str, Any]) -> dict[str, Any]:
    """With what Phoenix and MLflow move out of them."""
    attributes = _attributes(span.get("attributes"))
    if "context.span_id" in span:  # a row of Phoenix's data frame
        attributes = _attributes({key.removeprefix("attributes."): span[key] for key in span})
    if (kind := span.get("span_kind") or span.get("span_type")) and kind_of(kind) != "other":
        attributes.setdefault("openinference.span.kind", kind)
    if "inputs" in span or "outputs" in span:
        attributes.setdefault("mlflow.spanInputs", span.get("inputs"))
        attributes.setdefault("mlflow.spanOutputs", span.get("outputs"))
    return attributes


def _event(log: dict[str, Any]) -> Span | None:
    """The GenAI conventions may put a model call's messages in log records."""
    attributes = _attributes(log.get("attributes"))
    name = str(first(log, ("eventName", "event_name")) or attributes.get("event.name"))
    trace, parent = _id(first(log, _TRACE), 16), _id(first(log, _OWN), 8)
    if not (name.startswith("gen_ai.") and trace and parent):
        return None
    times = "timeUnixNano", "time_unix_nano", "observedTimeUnixNano", "observed_time_unix_nano"
    started = next(filter(None, (moment(log.get(key)) for key in times)), None)
    span = Span(trace, "", parent, "event", name, started)
    fill_event(span, attributes | table(_value(log.get("body"))))
    span.id = f"{parent}/{hash(repr(span))}"  # a batch may be sent twice
    return span


def _id(value: Any, size: int) -> str:
    """In hex, whether it was written so, in base64 or as a number."""
    if not value:
        return ""
    if type(value) is dict:
        return _id(first(value, _OWN), size)
    text: str = f"{value:0{2 * size}x}" if type(value) is int else value
    if text[-1] == "=" and len(text) == (size + 2) // 3 * 4:
        text = base64.b64decode(text.replace("-", "+").replace("_", "/")).hex()
    text = text.lower().removeprefix("0x")
    return "" if text == "00" * size else text


def _attributes(given: Any) -> dict[str, Any]:
    if type(given) is list:
        return {one.get("key", ""): _value(one.get("value")) for one in given}
    attributes = dict(table(given))
    # Phoenix gives dotted keys as nested objects.
    pending = [key for key in _NAMESPACES if type(attributes.get(key)) is dict]
    for key in pending:
        for part, value in attributes.pop(key).items():
            attributes[name := f"{key}.{part}"] = value
            if type(value) is dict and part not in _VALUES:
                pending.append(name)
    return attributes


_NAMESPACES = "openinference", "llm", "tool", "input", "output", "gen_ai", "retrieval"
_VALUES = "value", "parameters", "arguments", "result", "invocation_parameters"


def _value(value: Any) -> Any:
    if type(value) is not dict:
        return value
    if (text := value.get("stringValue")) is not None:
        return text
    for kind, inner in value.items():
        if inner is None:  # protobuf's JSON may spell out what is not set
            continue
        if kind.startswith("int"):
            return int(inner)
        if kind.startswith("array"):
            return [_value(item) for item in inner.get("values") or ()]
        return _attributes(inner.get("values") or []) if kind.startswith("kvlist") else inner
    return None


def _error(span: dict[str, Any], events: list[tuple[str, dict[str, Any]]]) -> str | None:
    status = span.get("status") or span
    status = status if type(status) is dict else {"code": status}
    if first(status, ("code", "status_code", "otel_status_code")) not in _ERRORS:
        return None
    for name, about in events:
        if name == "exception":
            kind = str(about.get("exception.type") or "Error").rpartition(".")[2]
            return f"{kind}: {about.get('exception.message', '')}"
    keys = "message", "description", "status_message", "otel_status_message"
    return str(first(status, keys) or "Error")
