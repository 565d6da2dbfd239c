"""Message logs: a conversation, a request with its response, or one message."""

from typing import Any

from dyeline import Message, Span
from dyeline_importers.calls import fill_model_call
from dyeline_importers.fields import first, table
from dyeline_importers.messages import CALLS, RESULTS, ROLES, THOUGHTS, messages_in
from dyeline_importers.times import moment

_ITEMS = {*CALLS, *RESULTS, *THOUGHTS}
_CONTENT = {"content", "parts", "tool_calls", "function_call"}
_SESSION = "trace_id", "conversation_id", "session_id", "sessionId", "thread_id"


def read(record: Any) -> list[Span] | None:
    if type(record) is list:
        record = {"messages": record} if record and all(map(_is_message, record)) else None
    if type(record) is not dict:
        return None
    if _is_message(record):
        session = str(first(record, _SESSION) or "")
        return [Span(session, kind="message", messages=tuple(messages_in(record)))]
    request = table(first(record, ("request", "body", "params"))) or record
    said = first(request, ("messages", "input", "contents", "conversation"))
    response = first(record, ("response", "completion", "output", "choices"))
    response = table(response).get("body", response)
    if type(said) is list and any(map(_is_message, said)):
        if not all(type(one) is dict for one in said):
            raise ValueError("one of its messages is not an object")
    elif type(said) is not str or "model" not in request:
        if not ("choices" in record or record.get("object") == "response"):
            return None
        said, response = [], record
    span = Span(str(first(record, (*_SESSION, "id", "custom_id")) or ""), kind="conversation")
    span.name = str(request.get("model") or "")
    span.started = moment(first(record, ("created", "created_at", "timestamp")))
    fill_model_call(span, request | {"messages": said}, response)
    if span.reply:
        span.messages += (Message("assistant", span.reply.text, span.reply.calls),)
    return [span]


def _is_message(value: Any) -> bool:
    if type(value) is not dict:
        return False
    kind = str(value.get("type"))
    is_said = kind in ROLES or str(value.get("role")).lower() in ROLES
    return kind in _ITEMS or (is_said and not _CONTENT.isdisjoint(value))
