"""Messages in each provider's and framework's shape, as dyeline's. Any format may hold any of them."""

import ast
import json
import warnings
from contextlib import suppress
from typing import Any

from dyeline import Message, ModelReply, ToolCall
from dyeline.kit import chat, plain
from dyeline_importers.codec import decoded
from dyeline_importers.fields import first, remembering, table

ROLES: dict[str, Any] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "chatbot", "tool-call"), "assistant"),
    **dict.fromkeys(("tool", "function", "tool-response", "ipython"), "tool"),
}
# Tools that a provider defines, and may run itself.
_HOSTED = "web_search", "file_search", "code_interpreter", "computer", "shell", "local_shell"
_HOSTED_CALLS = {f"{name}_call": name for name in (*_HOSTED, "apply_patch", "mcp")}
_HOSTED_ARGUMENTS = "action", "queries", "code", "operation"
CALLS = {"tool_call", "tool_use", "tool-call", "function_call", "custom_tool_call"}
CALLS |= {"server_tool_use", "mcp_tool_use", "server_tool_call", *_HOSTED_CALLS}
RESULTS = {"tool_call_response", "tool_result", "tool-result", "tool-return", "mcp_tool_result"}
RESULTS |= {
    "server_tool_call_response",
    "server_tool_result",
    *(f"{call}_output" for call in CALLS),
}
RESULTS |= {f"{name}_tool_result" for name in ("web_search", "web_fetch", "code_execution")}
RESULTS |= {f"{name}_code_execution_tool_result" for name in ("bash", "text_editor")}
THOUGHTS = {"reasoning", "thinking", "redacted_thinking", "mcp_list_tools", "item_reference"}
# Gemini and Bedrock have no `type`, and name a part by its only key.
_KEYED = {
    **dict.fromkeys(("function_call", "functionCall", "toolUse"), "tool_call"),
    **dict.fromkeys(("function_response", "functionResponse", "toolResult"), "tool_result"),
    "reasoningContent": "reasoning",
}
_HOLDERS = (
    *("messages", "contents", "choices", "generations", "message", "candidates", "output"),
    *("input", "prompt", "prompts"),
)
_INSTRUCTIONS = "system", "instructions", "system_instruction", "systemInstruction"
_NO_LITERAL = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
_MAX_REPR = 100_000
_NO_CALLS: tuple[ToolCall, ...] = ()


def messages_in(value: Any, role: Any = "user") -> list[Message]:
    """The messages in a request, a response, a list or one message. `role` is for those with none."""
    if type(value) is dict:
        if (named := value.get("role")) and "message" not in value:
            return _message(value, ROLES.get(named) or _role(named) or role)
        return _in_object(value, role)
    if type(value) is list:
        if len(value) == 1:
            return messages_in(value[0], role)
        if len(value) == 2 and type(value[0]) is str and value[0] in ROLES:
            return _message({"content": value[1]}, ROLES[value[0]])
        return _in_list(value, role)
    if type(value := decoded(value)) in (dict, list):
        return messages_in(value, role)
    return [] if value is None else [Message(role, str(value))]


def _in_object(value: dict[str, Any], role: Any) -> list[Message]:
    if "parts" in value and value.get("kind") in ("request", "response"):  # PydanticAI's
        rules = [one for one in value["parts"] if one.get("part_kind") == "system-prompt"]
        rest = {"parts": [one for one in value["parts"] if one not in rules]}
        said = _message(rest, "user" if value["kind"] == "request" else "assistant")
        return [*(Message("system", _text(one["content"])) for one in rules), *said]
    if "kwargs" in value and type(value.get("id")) is list:  # as LangChain serialises a class
        return _message(value["kwargs"], _role(value["id"][-1]) or role)
    if "type" in value:
        if (kind := str(value["type"])) in CALLS or kind in RESULTS or kind in THOUGHTS:
            return _message({"content": [value]}, "assistant")
        if named := _role(kind):
            return _message(table(value.get("data")) or value, named)
    for key in _HOLDERS:
        if (held := value.get(key)) is not None:
            if role != "user" or len(value) == 1:
                return messages_in(held, role)
            system = first(value, _INSTRUCTIONS) or first(table(value.get("config")), _INSTRUCTIONS)
            return instructions(system) + messages_in(held, role)
    if type(value.get("content")) is dict and "parts" in value["content"]:
        return messages_in(value["content"], role)
    if value.keys() & {"content", "parts", "tool_calls", "toolCalls"}:
        return _message(value, role)
    return _message({"content": [value]}, role) if value else []


def _in_list(items: list[Any], role: Any) -> list[Message]:
    """A prompt mostly repeats the one before it, and comparing is many times faster than reading."""
    known, found = _latest[0]
    if role != "user" or items[: len(known)] != known:
        known, found = [], []
    found = found.copy()
    for item in items[len(known) :]:
        read = messages_in(item, role)
        if read and read[0].calls and found and found[-1].role == "assistant" and _is_part(item):
            before, part = found.pop(), read[0]
            read = [
                Message("assistant", before.text + part.text, before.calls + part.calls),
                *read[1:],
            ]
        found += read
    if role == "user":
        _latest[0] = items, found
    return found


_latest: list[tuple[list[Any], list[Message]]] = [([], [])]


def _is_part(item: Any) -> bool:
    """In the Responses API, and in what is made from it, each call of a reply is an item of its own."""
    return type(item) is dict and "content" not in item and "tool_calls" not in item


def instructions(value: Any) -> list[Message]:
    value = decoded(value)
    return _message({"content": table(value).get("parts", value)}, "system") if value else []


def reply_in(value: Any) -> ModelReply | None:
    if (value := decoded(value)) is None:
        return None
    if type(value) is dict and type(choices := value.get("choices")) is list:
        value = choices and (table(choices[0]).get("message") or choices[0])
    text, calls = "", _NO_CALLS
    for one in messages_in(value, "assistant"):
        if one.role == "assistant":
            text = f"{text}\n{one.text}" if text and one.text else text or one.text
            calls += one.calls
    return ModelReply(text, calls)


def arguments(value: Any) -> dict[str, Any]:
    """A call's arguments, from an object, its JSON or its Python repr. Other values become `input`."""
    if type(value) is dict:
        return value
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
    content = given.get("parts") or given.get("content")
    if not content and content != "":
        content = first(given, ("content", "contents", "text", "refusal"))
    if type(content) is str and content[:3] == '[{"' and _are_blocks(blocks := decoded(content)):
        content = blocks  # they were encoded as one attribute
    calls = _listed_calls(given) if role == "assistant" else ()
    call_id = str(given["tool_call_id"] or "") if "tool_call_id" in given else ""
    if type(content) is str:
        return [Message(role, content, calls, call_id)]
    if content is None or (role == "tool" and not _are_blocks(content)):
        return [Message(role, _text(content), calls, call_id)]
    return _in_parts(content if type(content) is list else [content], role, calls, call_id)


def _in_parts(
    parts: list[Any], role: Any, listed: tuple[ToolCall, ...], call_id: str
) -> list[Message]:
    texts, calls, results = [], [], []
    for part in parts:
        kind, body = _part(part)
        if kind in CALLS:
            calls.append(_call(body))
            if kind in _HOSTED_CALLS and (result := first(body, ("output", "outputs", "results"))):
                results.append(_result(body, result))
        elif kind in RESULTS:
            result = first(body, ("response", "result", "output", "content", kind))
            results.append(_result(body, result))
        elif kind in ("text", "user-prompt") and type(said := body.get("content")) is str:
            texts.append(said)
        elif kind not in THOUGHTS and body.get("thought") is not True:
            texts.append(f"[{kind}]" if kind == "blob" else chat.content_text([body]))
    text = "\n".join(filter(None, texts))
    if not (text or calls or listed) and (results or (parts and not texts)):
        return results
    own = Message(role, text, listed or tuple(calls), call_id)
    return [own, *results] if role == "assistant" else [*results, own]


def _listed_calls(given: dict[str, Any]) -> tuple[ToolCall, ...]:
    listed = given.get("tool_calls")
    if not listed:
        extra = given.get("additional_kwargs") or given
        listed = first(extra, ("tool_calls", "toolCalls", "function_call"))
        if name := given.get("function_call_name"):  # OpenInference's
            listed = {"name": name, "arguments": given.get("function_call_arguments_json")}
    return _calls(listed) if listed else ()


@remembering
def _calls(listed: Any) -> tuple[ToolCall, ...]:
    listed = decoded(listed) or []
    return tuple(map(_call, listed)) if type(listed) is list else (_call(listed),)


def _are_blocks(content: Any) -> bool:
    return type(content) is list and all(map(_is_block, content))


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
    body = given.get("function") or given.get("custom")
    body = (body and table(body)) or given
    name = body.get("name") or first(body, ("toolName", "tool_name"))
    args = body.get("arguments") or first(body, ("args", "input", "server_tool_call"))
    if not name and (name := _HOSTED_CALLS.get(given.get("type", ""))):
        args = {key: given[key] for key in _HOSTED_ARGUMENTS if key in given}
    return ToolCall(str(name or "tool"), arguments(args), _call_id(given))


def _result(given: dict[str, Any], result: Any) -> Message:
    if type(result) is dict and "toolCallId" in given and result.keys() == {"type", "value"}:
        result = result["value"]  # of Vercel's AI SDK
    return Message("tool", _text(result), (), _call_id(given))


def _call_id(given: dict[str, Any]) -> str:
    keys = "call_id", "tool_use_id", "tool_call_id", "toolCallId", "toolUseId", "id"
    return str(first(given, keys) or "")


def _text(result: Any) -> str:
    if type(result) is str or result is None:
        return result or ""
    if result and _are_blocks(result):
        return "\n".join(_text(first(table(one), ("text", "content"))) for one in result)
    return json.dumps(result, ensure_ascii=False)
