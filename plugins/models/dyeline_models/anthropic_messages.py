"""`anthropic:NAME`."""

import json
from collections.abc import Iterable
from typing import Any

import anthropic

from dyeline import DyelineError, Message, ModelReply, ModelRequest, ToolCall, Usage
from dyeline.kit import chat, real_key
from dyeline_models.names import safe, under_safe_names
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
        self._can_force = True

    def complete(self, request: ModelRequest) -> ModelReply:
        try:
            return under_safe_names(self._send, request)
        except anthropic.BadRequestError as error:
            # Some models cannot be forced to call a tool, and none can while it has a thinking budget.
            if not (request.must_call and "tool_choice" in error.message):
                raise
            self._can_force = False
        return under_safe_names(self._send, request)

    def _send(self, request: ModelRequest) -> ModelReply:
        body: dict[str, Any] = {"messages": _turns(request.messages)}
        system = [one.text for one in request.messages if one.role == "system" and one.text]
        settings = dict(request.settings)
        if request.tools:
            functions = (chat.tool_as_chat(tool)["function"] for tool in request.tools)
            body["tools"] = [{"input_schema": one.pop("parameters"), **one} for one in functions]
            choice = "any" if request.must_call and self._can_force else "auto"
            body["tool_choice"] = {
                "type": choice,
                "disable_parallel_tool_use": not request.parallel,
            }
            if request.must_call and not self._can_force:
                system.append("Reply with a call of one of your tools.")
        if request.schema is not None:
            if schema := _enforceable({"type": "object", **request.schema}):
                wanted = {"format": {"type": "json_schema", "schema": schema}}
                body["output_config"] = wanted | settings.pop("output_config", {})
            else:
                system.append(f"Answer with bare JSON of this schema: {json.dumps(request.schema)}")
        if system:
            body["system"] = "\n\n".join(system)
        reply = self._client.messages.create(
            model=self.name, max_tokens=MAX_TOKENS, **body, extra_body=settings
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


def _enforceable(schema: dict[str, Any]) -> dict[str, Any] | None:
    """The API takes no value of any type, and an object with open keys could only come back empty."""
    try:
        strict = anthropic.transform_schema(schema)
    except ValueError:
        return None
    return None if '"properties": {}' in json.dumps(strict) else strict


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
    # The API would take a last turn of the model's own for the start of its reply, or refuse it.
    if not turns or turns[-1]["role"] != "user":
        turns.append({"role": "user", "content": [{"type": "text", "text": "Go on."}]})
    return turns


def _blocks(message: Message) -> list[dict[str, Any]]:
    if message.role == "tool":
        return [
            {"type": "tool_result", "tool_use_id": safe(message.call_id), "content": message.text}
        ]
    text = [{"type": "text", "text": message.text}] if message.text.strip() else []
    return [
        *text,
        *(
            {"type": "tool_use", "id": safe(c.id), "name": c.name, "input": dict(c.args)}
            for c in message.calls
        ),
    ]
