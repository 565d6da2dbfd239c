"""LangChain's messages, as dyeline's and back."""

import json
from collections.abc import Sequence
from typing import Any, Literal
from weakref import WeakKeyDictionary

from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)
from langchain_core.messages.tool import tool_call_chunk

from dyeline import Message, ModelReply, Seam, ToolCall, Usage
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
_NEW = None, Message("user")
_translated: WeakKeyDictionary[Seam, dict[int, tuple[object, Message]]] = WeakKeyDictionary()


def messages_in(state: Any) -> list[Any]:
    found = state.get("messages") if isinstance(state, dict) else getattr(state, "messages", state)
    return found if isinstance(found, list) else []


def to_messages(seam: Seam, natives: Sequence[BaseMessage]) -> tuple[Message, ...]:
    """Each call repeats the history, so a message is translated once, unless it was changed."""
    known, messages = _translated.setdefault(seam, {}), []
    for native in natives:
        fields = vars(native)
        role = _ROLES.get(fields.get("role", native.type), "user")
        facts = (
            role,
            native.content,
            fields.get("tool_call_id") or "",
            fields.get("tool_calls") or [],
        )
        before, message = known.get(id(native), _NEW)
        if facts != before:
            text, calls = chat.content_text(native.content), _calls(native)
            message = Message(role, text, calls, facts[2])
            copies = [{**own, "args": call.args} for own, call in zip(facts[3], calls, strict=True)]
            known[id(native)] = (role, text, facts[2], copies), message
        messages.append(message)
    return tuple(messages)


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


def from_reply(reply: ModelReply, **fields: Any) -> AIMessage:
    calls = [{"name": call.name, "args": plain(call.args), "id": call.id} for call in reply.calls]
    return AIMessage(reply.text, tool_calls=calls, **fields)


def chunk_from_reply(reply: ModelReply, **fields: Any) -> AIMessageChunk:
    calls = [
        tool_call_chunk(name=call.name, args=json.dumps(call.args), id=call.id, index=index)
        for index, call in enumerate(reply.calls)
    ]
    return AIMessageChunk(
        content=reply.text, tool_call_chunks=calls, chunk_position="last", **fields
    )


def _calls(native: BaseMessage) -> tuple[ToolCall, ...]:
    calls = vars(native).get("tool_calls") or ()
    return tuple(ToolCall(call["name"], plain(call["args"]), call["id"] or "") for call in calls)
