"""The chat-completions format, which many frameworks and providers share, as dyeline's and back."""

import json
from collections.abc import Mapping
from secrets import token_hex
from typing import Any

from dyeline.model import Message, ModelReply, ModelRequest, ToolCall, Usage
from dyeline.topology import Schema, Tool

_ROLES: dict[str, Any] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


def arguments_from_json(text: object) -> dict[str, Any]:
    """A call's arguments. Text that is not a JSON object is kept under the key `$raw`."""
    try:
        value = json.loads(text or "{}") if isinstance(text, str | None) else text
    except (ValueError, RecursionError):
        value = None
    return value if isinstance(value, dict) else {"$raw": text}


def arguments_as_json(args: Mapping[str, Any]) -> str:
    return str(args["$raw"]) if args.keys() == {"$raw"} else json.dumps(args, ensure_ascii=False)


def content_text(content: Any) -> str:
    """All that a model could read in a message's content, whatever kind of block holds it."""
    if isinstance(content, str | None):
        return content or ""
    blocks = content if isinstance(content, list) else [content]
    return "\n".join(filter(None, map(_block_text, blocks)))


def _block_text(block: Any) -> str:
    if not isinstance(block, dict):
        return str(block)
    kind = str(block.get("type", ""))
    if isinstance(block.get("text"), str):
        return str(block["text"])
    if any(medium in kind for medium in ("image", "audio", "video")) or "base64" in block:
        return f"[{kind}]"
    is_call = kind in ("tool_use", "tool_call", "function_call")
    return "" if is_call else json.dumps(block, ensure_ascii=False, default=str)


def message_from_chat(message: Mapping[str, Any]) -> Message:
    calls = [
        ToolCall(call["name"], arguments_from_json(call.get("arguments")), one.get("id") or "")
        for one in message.get("tool_calls") or ()
        if (call := one.get("function"))
    ]
    role, text = _ROLES.get(message.get("role", ""), "user"), content_text(message.get("content"))
    return Message(
        role, text or message.get("refusal") or "", tuple(calls), message.get("tool_call_id") or ""
    )


def message_as_chat(message: Message) -> dict[str, Any]:
    chat: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.calls:
        chat["content"] = message.text or None
        chat["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": arguments_as_json(call.args)},
            }
            for call in message.calls
        ]
    return chat | ({"tool_call_id": message.call_id} if message.role == "tool" else {})


def tool_from_chat(spec: Mapping[str, Any]) -> Tool:
    if function := spec.get("function"):
        description, parameters = (
            function.get("description") or "",
            function.get("parameters") or {},
        )
        return Tool(function["name"], description, parameters, "offered")
    return Tool(_name_in(spec) or "hosted tool", kind="opaque")


def _name_in(spec: Mapping[str, Any]) -> str:
    """The name in a tool, or in a choice of one. Both hold it under the key that their type names."""
    kind = str(spec.get("type") or "function" * ("function" in spec))
    inner = spec.get(kind)
    return str((inner if isinstance(inner, dict) else spec).get("name") or kind)


def tool_as_chat(tool: Tool) -> dict[str, Any]:
    parameters = {"type": "object", "properties": {}, **tool.parameters}
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


def schema_from_chat(response_format: Mapping[str, Any] | None) -> Schema | None:
    if not response_format or response_format.get("type") == "text":
        return None
    if response_format.get("type") == "json_object":
        return {"type": "object"}
    inner = response_format.get("json_schema", response_format)
    schema: Schema = inner.get("schema", inner)
    return schema


def request_from_chat(body: Mapping[str, Any]) -> ModelRequest:
    tools = [tool_from_chat(spec) for spec in body.get("tools") or ()]
    choice = body.get("tool_choice")
    if isinstance(choice, dict):
        allowed = choice.get("allowed_tools") or {"mode": "required", "tools": [choice]}
        choice, names = allowed["mode"], set(map(_name_in, allowed["tools"]))
        tools = [tool for tool in tools if tool.name in names] or tools
    return ModelRequest(
        str(body.get("model") or "model"),
        tuple(map(message_from_chat, body["messages"])),
        () if choice == "none" else tuple(tools),
        schema_from_chat(body.get("response_format")),
        must_call=choice == "required",
        parallel=body.get("parallel_tool_calls") is not False,
    )


def reply_from_chat(completion: Mapping[str, Any]) -> ModelReply:
    message = message_from_chat(completion["choices"][0]["message"])
    counts = completion.get("usage") or {}
    spent = [counts.get(name) or 0 for name in ("prompt_tokens", "completion_tokens")]
    usage = Usage(*spent) if counts else None
    return ModelReply(message.text, message.calls, usage)


def reply_as_chat(reply: ModelReply, model: str) -> dict[str, Any]:
    """A whole completion."""
    message = message_as_chat(Message("assistant", reply.text, reply.calls))
    choice = {
        "index": 0,
        "message": message,
        "finish_reason": "tool_calls" if reply.calls else "stop",
    }
    usage = reply.usage and {
        "prompt_tokens": reply.usage.input_tokens,
        "completion_tokens": reply.usage.output_tokens,
        "total_tokens": reply.usage.input_tokens + reply.usage.output_tokens,
    }
    # Some frameworks merge messages that share an id.
    head = {"id": f"chatcmpl-{token_hex(12)}", "object": "chat.completion", "created": 1}
    return head | {"model": model, "choices": [choice], "usage": usage}


def reply_as_chunks(reply: ModelReply, model: str) -> list[dict[str, Any]]:
    """The same completion as a stream."""
    whole = reply_as_chat(reply, model)
    (choice,) = whole.pop("choices")
    message = choice.pop("message")
    for index, call in enumerate(message.get("tool_calls", ())):
        call["index"] = index
    chunk = whole | {"object": "chat.completion.chunk"}
    return [
        chunk | {"choices": [{"index": 0, "delta": message, "finish_reason": None}], "usage": None},
        chunk | {"choices": [choice | {"delta": {}}]},
    ]
