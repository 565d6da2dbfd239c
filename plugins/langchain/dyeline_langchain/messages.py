"""LangChain's messages, as dyeline's and back."""

import json
from typing import Any, Literal

from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)
from langchain_core.messages.tool import tool_call_chunk

from dyeline import Message, ModelReply, ToolCall, Usage
from dyeline.kit import chat, plain

_ROLES: dict[str, Literal["system", "user", "assistant", "tool"]] = {
    "system": "system",
    "developer": "system",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


def to_message(native: BaseMessage) -> Message:
    role = _ROLES.get(vars(native).get("role", native.type), "user")
    calls = _calls(native) if role == "assistant" else ()
    return Message(
        role, chat.content_text(native.content), calls, vars(native).get("tool_call_id") or ""
    )


def from_message(message: Message) -> BaseMessage:
    if message.role == "assistant":
        return from_reply(ModelReply(message.text, message.calls))
    if message.role == "tool":
        return ToolMessage(message.text, tool_call_id=message.call_id)
    return (SystemMessage if message.role == "system" else HumanMessage)(message.text)


def to_reply(native: BaseMessage) -> ModelReply:
    counts = getattr(native, "usage_metadata", None)
    usage = Usage(counts["input_tokens"], counts["output_tokens"]) if counts else None
    text = native.content if isinstance(native.content, str) else str(native.text)
    return ModelReply(text, _calls(native), usage)


def from_reply(reply: ModelReply, **extra: Any) -> AIMessage:
    calls = [{"name": call.name, "args": plain(call.args), "id": call.id} for call in reply.calls]
    return AIMessage(reply.text, tool_calls=calls, **_fields(reply, extra))


def chunk_from_reply(reply: ModelReply, **extra: Any) -> AIMessageChunk:
    calls = [
        tool_call_chunk(name=call.name, args=json.dumps(call.args), id=call.id, index=index)
        for index, call in enumerate(reply.calls)
    ]
    return AIMessageChunk(
        content=reply.text, tool_call_chunks=calls, chunk_position="last", **_fields(reply, extra)
    )


def _fields(reply: ModelReply, extra: dict[str, Any]) -> dict[str, Any]:
    finish = {"finish_reason": "tool_calls" if reply.calls else "stop"}
    fields: dict[str, Any] = {"additional_kwargs": extra, "response_metadata": finish}
    if usage := reply.usage:
        fields["usage_metadata"] = {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "total_tokens": usage.input_tokens + usage.output_tokens,
        }
    return fields


def _calls(native: BaseMessage) -> tuple[ToolCall, ...]:
    calls = vars(native).get("tool_calls") or ()
    return tuple(ToolCall(call["name"], plain(call["args"]), call["id"] or "") for call in calls)
