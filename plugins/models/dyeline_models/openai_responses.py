"""The Responses API, for the models that take no tools in chat completions while they reason."""

from collections.abc import Iterator
from typing import Any

import openai

from dyeline import Message, ModelReply, ModelRequest, ToolCall, Usage
from dyeline.kit import chat
from dyeline_models.replies import REFUSED, IncompleteReply


def respond(client: openai.OpenAI, model: str, request: ModelRequest) -> ModelReply:
    functions = (chat.tool_as_chat(tool)["function"] for tool in request.tools)
    body: dict[str, Any] = {
        "input": [item for message in request.messages for item in _items(message)],
        "tools": [{"type": "function", "strict": False, **one} for one in functions],
        "tool_choice": "required" if request.must_call else "auto",
        "parallel_tool_calls": request.parallel,
    }
    if request.schema is not None:
        wanted = {"name": "answer", "schema": request.schema, "strict": False}
        body["text"] = {"format": {"type": "json_schema", **wanted}}
    # Parameters come under their names in chat completions. The request itself says two of them.
    extra = {
        k: v for k, v in request.settings.items() if k not in ("response_format", "tool_choice")
    }
    if "reasoning_effort" in extra:
        extra["reasoning"] = {"effort": extra.pop("reasoning_effort")}
    for name in extra.keys() & {"max_tokens", "max_completion_tokens"}:
        extra["max_output_tokens"] = extra.pop(name)
    response = client.responses.create(model=model, store=False, **body, extra_body=extra)
    usage = response.usage and Usage(response.usage.input_tokens, response.usage.output_tokens)
    if response.status != "completed":
        reason = getattr(response.incomplete_details, "reason", None) or response.status
        if reason == "content_filter":
            return ModelReply(REFUSED, usage=usage)
        raise IncompleteReply(str(reason))
    parts = (part for item in response.output if item.type == "message" for part in item.content)
    text = "".join(part.refusal if part.type == "refusal" else part.text for part in parts)
    calls = (
        ToolCall(item.name, chat.arguments_from_json(item.arguments), item.call_id)
        for item in response.output
        if item.type == "function_call"
    )
    return ModelReply(text, tuple(calls), usage)


def _items(message: Message) -> Iterator[dict[str, Any]]:
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.call_id, "output": message.text}
    elif message.text:
        yield {"role": message.role, "content": message.text}
    for call in message.calls:
        arguments = chat.arguments_as_json(call.args)
        yield {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": arguments,
        }
