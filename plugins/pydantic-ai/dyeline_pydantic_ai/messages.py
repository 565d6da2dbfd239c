"""PydanticAI's messages as dyeline's, and back."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, cast

from pydantic_ai import messages as native
from pydantic_ai.usage import RequestUsage

from dyeline import Message, ModelReply, ModelRequest, ToolCall, Usage
from dyeline.kit import chat, plain, rewritten_messages


def to_messages(history: Sequence[native.ModelMessage]) -> Iterator[Message]:
    """One for each response, and one for each part of a request."""
    for message in history:
        if isinstance(message, native.ModelResponse):
            yield Message("assistant", *_said(message))
        else:
            yield from map(_to_message, message.parts)


def _to_message(part: Any) -> Message:
    if isinstance(part, native.ToolReturnPart):
        return Message("tool", part.model_response_str(), call_id=part.tool_call_id)
    if isinstance(part, native.RetryPromptPart):
        if part.tool_name is None:
            return Message("user", part.model_response())
        return Message("tool", part.model_response(), call_id=part.tool_call_id)
    role: Any = "user" if isinstance(part, native.UserPromptPart) else "system"
    return Message(role, _text(getattr(part, "content", f"[{part.part_kind}]")))


def _text(content: Any) -> str:
    if isinstance(content, str | None):
        return content or ""
    if isinstance(content, list | tuple):
        return "\n".join(map(_text, content))
    if isinstance(content, native.BinaryContent):
        is_text = content.media_type.startswith("text/")
        return content.data.decode(errors="replace") if is_text else f"[{content.media_type}]"
    if isinstance(content, native.TextContent):
        return content.content
    return chat.content_text(plain(content))


def _said(response: native.ModelResponse) -> tuple[str, tuple[ToolCall, ...]]:
    text, calls = "", []
    for part in response.parts:
        if isinstance(part, native.TextPart):
            text += part.content
        elif isinstance(part, native.ToolCallPart):
            read: Any = _call if isinstance(part.args, str) else _call.__wrapped__
            calls.append(read(part.tool_name, part.args, part.tool_call_id))
    return text, tuple(calls)


@lru_cache(maxsize=1024)
def _call(name: str, args: Any, call_id: str) -> ToolCall:
    """Each later request of a run holds the call again."""
    return ToolCall(name, chat.arguments_from_json(args), call_id)


def to_reply(response: native.ModelResponse) -> ModelReply:
    usage = response.usage
    counted = Usage(usage.input_tokens, usage.output_tokens) if usage.total_tokens else None
    # There may be more to it: a refusal, a hosted tool's work, what a price rests on.
    is_rich = response.provider_name or response.finish_reason not in (None, "stop", "tool_call")
    is_rich = is_rich or any(part.part_kind not in ("text", "tool-call") for part in response.parts)
    return ModelReply(*_said(response), counted, dumped([response]) if is_rich else None)


def dumped(messages: list[Any]) -> Any:
    """None if they hold something that has no JSON form."""
    with suppress(ValueError):
        return plain(
            native.ModelMessagesTypeAdapter.dump_python(messages, mode="json", warnings=False)
        )
    return None


def restored(dump: Any) -> list[Any]:
    return native.ModelMessagesTypeAdapter.validate_json(json.dumps(dump))


def from_reply(reply: ModelReply, model_name: str | None = None) -> native.ModelResponse:
    if reply.native:
        with suppress(ValueError):  # another version of PydanticAI may have recorded it
            return cast(native.ModelResponse, restored(reply.native)[0])
    parts: list[Any] = [native.TextPart(reply.text)] if reply.text or not reply.calls else []
    for call in reply.calls:
        part = native.ToolCallPart(call.name, chat.arguments_as_json(call.args))
        parts.append(replace(part, tool_call_id=call.id) if call.id else part)
    usage = reply.usage or Usage()
    return native.ModelResponse(
        parts,
        usage=RequestUsage(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens),
        model_name=model_name,
        finish_reason="tool_call" if reply.calls else "stop",
    )


def rewritten(
    before: ModelRequest, after: ModelRequest, history: Sequence[native.ModelMessage]
) -> tuple[list[native.ModelMessage], bool]:
    """The history with a policy's changes, and whether the instructions before it still stand."""
    names = {call.id: call.name for message in after.messages for call in message.calls}

    def write(message: Message) -> Any:
        if message.role == "assistant":
            return from_reply(ModelReply(message.text, message.calls))
        if message.role == "tool":
            name = names.get(message.call_id, "")
            return native.ToolReturnPart(name, message.text, message.call_id)
        kind = native.SystemPromptPart if message.role == "system" else native.UserPromptPart
        return kind(message.text)

    pieces: list[Any] = [
        piece
        for message in history
        for piece in ([message] if message.kind == "response" else message.parts)
    ]
    instructions = [None] * (len(before.messages) - len(pieces))
    pieces = rewritten_messages(before, after, [*instructions, *pieces], write)
    joined: list[Any] = []
    for piece in filter(None, pieces):
        if isinstance(piece, native.ModelResponse):
            joined.append(piece)
        elif joined and isinstance(joined[-1], native.ModelRequest):
            joined[-1].parts = [*joined[-1].parts, piece]
        else:
            joined.append(native.ModelRequest([piece]))
    return joined, any(piece is None for piece in pieces)
