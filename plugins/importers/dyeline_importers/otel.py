"""OpenTelemetry spans: in OTLP's envelopes, and as SDKs, Phoenix, Logfire and MLflow dump them."""

import binascii
from collections.abc import Iterable
from typing import Any

from dyeline import Span
from dyeline_importers.calls import kind_of
from dyeline_importers.conventions import meaning
from dyeline_importers.fields import first, moment, table

_ERRORS = 2, "2", "ERROR", "STATUS_CODE_ERROR", "Error", "error", "StatusCode.ERROR"


def read(record: Any) -> Iterable[Span] | None:
    if type(record) is not dict:
        return None
    if (resources := first(record, "resourceSpans", "resource_spans", "batches")) is not None:
        keys = "scopeSpans", "scope_spans", "instrumentationLibrarySpans"
        scopes = (scope for resource in resources for scope in first(resource, *keys) or ())
        return [_span(span) for scope in scopes for span in scope.get("spans") or ()]
    if "span_attributes" in record or "root_span_id" in record:  # Braintrust's
        return None
    if type(record.get("spans")) is list and (trace := first(record, "traceId", "trace_id")):
        return [_span({"trace_id": trace} | span) for span in record["spans"]]
    match record.get("columns"):
        case [{"name": _, "values": _}, *_] as columns:  # the result of a Logfire query
            names = [column["name"] for column in columns]
            rows = zip(*(column["values"] for column in columns), strict=True)
            return [_span(dict(zip(names, row, strict=True))) for row in rows]
    is_span = first(_ids(record), "spanId", "span_id", "context.span_id") is not None
    return [_span(record)] if is_span and first(record, "name", "span_name") is not None else None


def _ids(span: dict[str, Any]) -> dict[str, Any]:
    if "spanId" in span or "span_id" in span:
        return span
    return table(first(span, "context", "spanContext", "_spanContext")) or span


def _span(span: dict[str, Any]) -> Span:
    ids = _ids(span)
    attributes = _attributes(span.get("attributes"))
    if "context.span_id" in span:  # a row of Phoenix's data frame
        attributes = _attributes({key.removeprefix("attributes."): span[key] for key in span})
    if (kind := first(span, "span_kind", "span_type")) and kind_of(kind) != "other":
        attributes.setdefault("openinference.span.kind", kind)
    for key in ("inputs", "outputs"):
        if key in span:
            attributes.setdefault(f"mlflow.span{key.title()}", span[key])
    events = [
        (str(event.get("name")), _attributes(event.get("attributes")))
        for event in first(span, "events", "span_events") or ()
    ]
    trace = _id(first(ids, "traceId", "trace_id", "context.trace_id", "request_id"), 16)
    own = _id(first(ids, "spanId", "span_id", "context.span_id"), 8)
    if not (trace and own):
        raise ValueError(f"the span {span.get('name')!r} lacks its id or its trace's")
    parent = _id(
        first(
            span,
            "parentSpanId",
            "parent_span_id",
            "parent_id",
            "parentId",
            "parentSpanContext",
            "parent",
        ),
        8,
    )
    name = str(first(span, "name", "span_name") or "")
    fields = meaning(name, attributes, events, root=not parent)
    fields["error"] = _error(span, events) or fields.get("error")
    began = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime")
    ended = ("endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime")
    return Span(
        trace,
        own,
        parent,
        started=moment(first(span, *began, "start_timestamp", "start_time_ns")),
        ended=moment(first(span, *ended, "end_timestamp", "end_time_ns")),
        **fields,
    )


def _id(value: Any, size: int) -> str:
    """In hex, whether it was written so, in base64 or as a number."""
    if type(value) is dict:
        value = first(value, "span_id", "spanId")
    if type(value) is int:
        value = f"{value:0{2 * size}x}"
    if not value:
        return ""
    if value[-1] == "=" and len(value) == (size + 2) // 3 * 4:
        value = binascii.a2b_base64(value).hex()
    text = str(value).lower().removeprefix("0x")
    return "" if text == "00" * size else text


def _attributes(given: Any) -> dict[str, Any]:
    if type(given) is list:
        return {one["key"]: _value(one.get("value")) for one in given}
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
    if "stringValue" in value:
        return value["stringValue"]
    for kind, inner in value.items():
        if kind.startswith("array"):
            return [_value(item) for item in inner.get("values", ())]
        if kind.startswith("kvlist"):
            return _attributes(inner.get("values", []))
        return int(inner) if kind.startswith("int") else inner
    return None


def _error(span: dict[str, Any], events: list[tuple[str, dict[str, Any]]]) -> str | None:
    status = span.get("status") or span
    status = status if type(status) is dict else {"code": status}
    if first(status, "code", "status_code", "otel_status_code") not in _ERRORS:
        return None
    for name, about in events:
        if name == "exception":
            kind = str(about.get("exception.type") or "Error").rpartition(".")[2]
            return f"{kind}: {about.get('exception.message', '')}"
    keys = "message", "description", "status_message", "otel_status_message"
    return str(first(status, *keys) or "Error")
