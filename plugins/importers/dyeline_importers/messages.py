"""Messages in each provider's and framework's shape, as dyeline's. Any format may hold any of them."""

import ast
import json
import warnings
from contextlib import suppress
from typing import Any

from dyeline import Message, ModelReply, ToolCall
from dyeline.kit import chat, plain
from dyeline_importers.fields import decoded, first, table

ROLES: dict[str, Any] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "chatbot", "tool-call"), "assistant"),
    **dict.fromkeys(("tool", "function", "tool-response", "ipython"), "tool"),
}
CALLS = {"tool_call", "tool_use", "tool-call", "function_call", "custom_tool_call"}
CALLS |= {"server_tool_use", "mcp_tool_use", "server_tool_call"}
RESULTS = {"tool_call_response", "tool_result", "tool-result", "function_call_output"}
RESULTS |= {"custom_tool_call_output", "mcp_tool_result", "server_tool_call_response"}
RESULTS |= {"web_search_tool_result", "web_fetch_tool_result", "tool-return"}
THOUGHTS = {"reasoning", "thinking", "redacted_thinking"}
# Gemini and Bedrock have no `type`, and name a part by its only key.
_KEYED = {
    **dict.fromkeys(("function_call", "functionCall", "toolUse"), "tool_call"),
    **dict.fromkeys(("function_response", "functionResponse", "toolResult"), "tool_result"),
}
_HOLDERS = "messages", "contents", "choices", "generations", "message", "candidates", "output"
_NO_LITERAL = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
_MAX_REPR = 100_000


def messages_in(value: Any, role: Any = "user") -> list[Message]:
    """The messages in a request, a response, a list or one message. `role` is for those with none."""
    if type(value) is str:
        value = decoded(value)
    if type(value) is list:
        if len(value) == 2 and type(value[0]) is str and value[0] in ROLES:
            return _message({"content": value[1]}, ROLES[value[0]])
        if len(value) == 1:
            return messages_in(value[0], role)
        return _in_list(value, role)
    if type(value) is not dict:
        return [] if value is None else [Message(role, str(value))]
    if (named := value.get("role")) and "message" not in value:
        return _message(value, ROLES.get(named) or _role(named) or role)
    if value.get("kind") in ("request", "response") and "parts" in value:  # PydanticAI's
        rules = [one for one in value["parts"] if one.get("part_kind") == "system-prompt"]
        rest = {"parts": [one for one in value["parts"] if one not in rules]}
        said = _message(rest, "user" if value["kind"] == "request" else "assistant")
        return [*(Message("system", one["content"]) for one in rules), *said]
    kind = str(value.get("type"))
    if kind in THOUGHTS:
        return []
    if kind in CALLS or kind in RESULTS:
        return _message({"content": [value]}, "assistant")
    if "kwargs" in value and type(value.get("id")) is list:  # as LangChain serialises a class
        return _message(value["kwargs"], _role(value["id"][-1]) or role)
    if named := _role(kind):
        return _message(table(value.get("data")) or value, named)
    held = first(value, *_HOLDERS, "input", "prompt", "prompts")
    if held is not None:
        system = first(value, "system", "instructions", "system_instruction", "systemInstruction")
        system = system or table(value.get("config")).get("system_instruction")
        return [*instructions(system if role == "user" else None), *messages_in(held, role)]
    if type(value.get("content")) is dict and "parts" in value["content"]:
        return messages_in(value["content"], role)
    if value.keys() & {"content", "parts", "tool_calls", "toolCalls"}:
        return _message(value, role)
    return _message({"content": [value]}, role) if value else []


def _in_list(items: list[Any], role: Any) -> list[Message]:
    """A prompt mostly repeats the one before it, and comparing is many times faster than reading."""
    known, known_role, found = _latest[0]
    if role != known_role or items[: len(known)] != known:
        known, found = [], []
    found = found.copy()
    for item in items[len(known) :]:
        read = messages_in(item, role)
        # In the Responses API, each call of one reply is an item of its own.
        if read and read[0].calls and found and found[-1].role == "assistant" and _is_call(item):
            found[-1] = Message("assistant", found[-1].text, found[-1].calls + read.pop().calls)
        found += read
    if role == "user":
        _latest[0] = items.copy(), role, found
    return found.copy()


_latest: list[tuple[list[Any], Any, list[Message]]] = [([], None, [])]


def instructions(value: Any) -> list[Message]:
    value = decoded(value)
    return _message({"content": table(value).get("parts", value)}, "system") if value else []


def reply_in(value: Any) -> ModelReply | None:
    if (value := decoded(value)) is None:
        return None
    if type(value) is dict and type(value.get("choices")) is list:
        value = value["choices"][:1]
    said = [one for one in messages_in(value, "assistant") if one.role == "assistant"]
    text = "\n".join([one.text for one in said if one.text])
    return ModelReply(text, tuple([call for one in said for call in one.calls]))


def arguments(value: Any) -> dict[str, Any]:
    """A call's arguments, from an object, its JSON or its Python repr. Other values become `input`."""
    value = decoded(value)
    if type(value) is str and value.startswith("{") and len(value) < _MAX_REPR:
        with suppress(*_NO_LITERAL), warnings.catch_warnings(action="ignore"):
            value = plain(ast.literal_eval(value))
    return value if type(value) is dict else {} if value in (None, "") else {"input": value}


def _role(name: Any) -> Any:
    name = str(name).lower().removeprefix("messagerole.")
    return ROLES.get(name.removesuffix("chunk").removesuffix("message"))


def _message(given: dict[str, Any], role: Any) -> list[Message]:
    """One message, and one more for each tool result that it carries."""
    content = first(given, "parts", "content", "contents", "text", "refusal")
    call_id = given.get("tool_call_id") or ""
    texts: list[str] = []
    calls: list[ToolCall] = []
    results: list[Message] = []
    if type(content) is str and content.startswith('[{"'):  # blocks, encoded as one attribute
        blocks = decoded(content)
        content = blocks if type(blocks) is list and all(map(_is_block, blocks)) else content
    if type(content) is str:
        texts.append(content)
    elif role == "tool" and not (type(content) is list and all(map(_is_block, content))):
        texts.append(_text(content))
    elif content is not None:
        for part in content if type(content) is list else [content]:
            kind, body = _part(part)
            if kind in CALLS:
                calls.append(_call(body))
            elif kind in RESULTS:
                result = first(body, "response", "result", "output", "content")
                results.append(Message("tool", _text(result), (), _call_id(body)))
            elif kind not in THOUGHTS:
                said = body.get("content") if kind in ("text", "user-prompt") else None
                texts.append(said if type(said) is str else chat.content_text([body]))
    if role == "assistant":
        extra = given.get("additional_kwargs") or given
        listed = given.get("tool_calls") or first(extra, "tool_calls", "toolCalls", "function_call")
        if listed := decoded(listed):
            calls = [_call(one) for one in (listed if type(listed) is list else [listed])]
    text = "\n".join(filter(None, texts))
    if results and not (text or calls):
        return results
    own = Message(role, text, tuple(calls), str(call_id))
    return [own, *results] if role == "assistant" else [*results, own]


def _is_call(item: Any) -> bool:
    return type(item) is dict and "role" not in item and item.get("type") in CALLS


def _is_block(part: Any) -> bool:
    kind, body = _part(part)
    return kind in CALLS or kind in RESULTS or ("text" in kind and body.keys() <= _TEXT_KEYS)


_TEXT_KEYS = {"type", "text", "content", "annotations", "cache_control", "id"}


def _part(part: Any) -> tuple[str, dict[str, Any]]:
    if type(part) is not dict:
        return "plain", {"text": str(part)}
    part = part.get("message_content", part)
    if kind := part.get("type") or part.get("part_kind"):
        return str(kind), part
    keyed = ((kind, part[key]) for key, kind in _KEYED.items() if type(part.get(key)) is dict)
    return next(keyed, ("text" if "text" in part else "", part))


def _call(given: dict[str, Any]) -> ToolCall:
    given = given.get("tool_call", given)
    body = table(given.get("function") or given.get("custom")) or given
    name = first(body, "name", "toolName", "tool_name") or "tool"
    return ToolCall(
        str(name), arguments(first(body, "arguments", "args", "input")), _call_id(given)
    )


def _call_id(given: dict[str, Any]) -> str:
    keys = "call_id", "tool_use_id", "tool_call_id", "toolCallId", "toolUseId", "id"
    return str(first(given, *keys) or "")


def _text(result: Any) -> str:
    if type(result) is str or result is None:
        return result or ""
    if type(result) is list and result and all(map(_is_block, result)):
        return "\n".join(_text(first(table(one), "text", "content")) for one in result)
    return json.dumps(result, ensure_ascii=False)
