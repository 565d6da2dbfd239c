"""`anthropic:NAME`."""

import re
from collections.abc import Iterable
from typing import Any

import anthropic

from dyeline import DyelineError, Message, ModelReply, ModelRequest, ToolCall, Usage
from dyeline.kit import chat, real_key
from dyeline_models.replies import REFUSED, IncompleteReply

MAX_TOKENS = 8192
"""The API needs a limit. `max_tokens` as a parameter replaces this one."""
_WHOLE = ("end_turn", "stop_sequence", "tool_use", "refusal")


class AnthropicModel:
    def __init__(self, name: str) -> None:
        key, token = real_key("ANTHROPIC_API_KEY"), real_key("ANTHROPIC_AUTH_TOKEN")
        if not (key or token):
            raise DyelineError(f"anthropic:{name} needs ANTHROPIC_API_KEY.")
        self.name = name
        # The SDK retries lost connections, 408, 409, 429 and 5xx, and obeys Retry-After.
        self._client = (
            anthropic.Anthropic(api_key=key) if key else anthropic.Anthropic(auth_token=token)
        )

    def complete(self, request: ModelRequest) -> ModelReply:
        body: dict[str, Any] = {"messages": _turns(request.messages)}
        if system := "\n\n".join(one.text for one in request.messages if one.role == "system"):
            body["system"] = system
        if request.tools:
            functions = (chat.tool_as_chat(tool)["function"] for tool in request.tools)
            body["tools"] = [{"input_schema": one.pop("parameters"), **one} for one in functions]
            choice = "any" if request.must_call else "auto"
            body["tool_choice"] = {
                "type": choice,
                "disable_parallel_tool_use": not request.parallel,
            }
        if request.schema is not None:
            schema = anthropic.transform_schema({"type": "object", **request.schema})
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        reply = self._client.messages.create(
            model=self.name, max_tokens=MAX_TOKENS, **body, extra_body=dict(request.settings)
        )
        if reply.stop_reason not in _WHOLE:
            raise IncompleteReply(str(reply.stop_reason))
        spent = reply.usage
        cached = (spent.cache_creation_input_tokens or 0) + (spent.cache_read_input_tokens or 0)
        usage = Usage(spent.input_tokens + cached, spent.output_tokens)
        text = "".join(block.text for block in reply.content if block.type == "text")
        if reply.stop_reason == "refusal":
            return ModelReply(text or REFUSED, usage=usage)
        calls = (
            ToolCall(one.name, one.input, one.id) for one in reply.content if one.type == "tool_use"
        )
        return ModelReply(text, tuple(calls), usage)


def _turns(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """All the results of one turn's calls must be in one user turn, and no text may be empty."""
    turns: list[dict[str, Any]] = []
    for message in messages:
        if message.role == "system" or not (blocks := _blocks(message)):
            continue
        role = "assistant" if message.role == "assistant" else "user"
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        else:
            turns.append({"role": role, "content": blocks})
    return turns


def _blocks(message: Message) -> list[dict[str, Any]]:
    if message.role == "tool":
        return [
            {"type": "tool_result", "tool_use_id": _id(message.call_id), "content": message.text}
        ]
    text = [{"type": "text", "text": message.text}] if message.text.strip() else []
    return [
        *text,
        *(
            {"type": "tool_use", "id": _id(c.id), "name": c.name, "input": dict(c.args)}
            for c in message.calls
        ),
    ]


def _id(call_id: str) -> str:
    """Other providers' ids may hold characters that this API refuses."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id) or "call"
