"""The items of the Responses format, which the SDK uses for every model, as dyeline's and back."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import groupby
from secrets import token_hex
from typing import Any

from agents import CustomTool, FunctionTool, ModelResponse
from agents import Usage as NativeUsage
from agents.models.fake_id import FAKE_RESPONSES_ID
from openai.types import responses

from dyeline import Message, ModelReply, ToolCall, Usage
from dyeline.kit import chat, plain

# For each kind of call that is no function's: where its item holds the arguments.
_LOCAL = {"shell_call": "action", "local_shell_call": "action", "apply_patch_call": "operation"}
_AS_SENT = {"mode": "json", "exclude_unset": True, "warnings": False}
_RESULTS = {f"{kind}_output" for kind in ("function_call", "custom_tool_call", *_LOCAL)}


def read_history(items: Iterable[Any]) -> tuple[list[Message], list[list[Any]]]:
    """The messages, and the items of each. One reply of a model is several items."""
    messages: list[Message] = []
    groups: list[list[Any]] = []
    for from_model, run in groupby(items, _is_from_model):
        if from_model:
            groups.append(list(run))
            messages.append(Message("assistant", *_said(groups[-1])))
            continue
        for item in run:
            groups.append([item])
            if item.get("type") in _RESULTS:
                text = chat.content_text(item.get("output"))
                messages.append(Message("tool", text, (), item.get("call_id") or ""))
            else:
                messages.append(chat.message_from_chat(item))
    return messages, groups


def _is_from_model(item: Any) -> bool:
    """What a hosted tool did is part of the reply that it came in."""
    return not isinstance(item, dict) or (
        item.get("type") not in _RESULTS and item.get("role", "assistant") == "assistant"
    )


def write_message(message: Message, tools: Iterable[Any], calls: Iterable[ToolCall]) -> list[Any]:
    """`calls` are those that a tool's message may answer."""
    if message.role == "tool":
        asked = (_write_call(call, tools) for call in calls if call.id == message.call_id)
        kind, output = next(asked, {"type": "function_call"})["type"], plain(message.text)
        if kind == "shell_call":
            output = [{"stdout": output, "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
        status = {"status": "completed"} if kind == "apply_patch_call" else {}
        return [{"type": f"{kind}_output", "call_id": message.call_id, "output": output, **status}]
    text = [{"role": message.role, "content": message.text}]
    written = [_write_call(call, tools) for call in message.calls]
    return text + written if message.text or not written else written


def read_reply(output: list[Any], usage: Any, *, whole: bool) -> ModelReply:
    """With `whole`, the items are kept even if text and calls would do to write them again."""
    counted = usage and (usage.input_tokens or usage.output_tokens)
    tokens = Usage(usage.input_tokens, usage.output_tokens) if counted else None
    return ModelReply(*_said(output), tokens, dumped(output) if whole or _is_rich(output) else None)


def write_reply(reply: ModelReply, tools: Iterable[Any]) -> ModelResponse:
    output = [_write_call(call, tools) for call in reply.calls]
    if reply.text or not output:
        text = {"type": "output_text", "text": reply.text, "annotations": []}
        head = {"type": "message", "role": "assistant", "status": "completed"}
        output.insert(0, {**head, "content": [text]})
    # The SDK strips this id, so that a real model can take over from a substituted one.
    output = reply.native or [item | {"id": FAKE_RESPONSES_ID} for item in output]
    tokens = reply.usage or Usage()
    usage = NativeUsage(
        requests=1,
        input_tokens=tokens.input_tokens,
        output_tokens=tokens.output_tokens,
        total_tokens=tokens.input_tokens + tokens.output_tokens,
    )
    return ModelResponse(list(map(_built, output)), usage, f"resp_dyeline_{token_hex(8)}")


def dumped(items: Iterable[Any]) -> list[Any]:
    return [one if isinstance(one, dict) else one.model_dump(**_AS_SENT) for one in items]


def read_call(item: Any) -> ToolCall | None:
    fields = _fields(item)
    kind, call_id = fields.get("type"), fields.get("call_id") or ""
    if kind == "function_call":
        return _function_call(fields["name"], fields.get("namespace"), fields["arguments"], call_id)
    if kind == "custom_tool_call":
        return ToolCall(fields["name"], {"input": fields["input"]}, call_id)
    if kind in _LOCAL:
        (args,) = dumped([fields.get(_LOCAL[kind]) or {}])
        args = {name: value for name, value in args.items() if value is not None}
        return ToolCall(kind.removesuffix("_call"), args, call_id)
    return None


@lru_cache(maxsize=1024)
def _function_call(name: str, space: str | None, arguments: str, call_id: str) -> ToolCall:
    """Each later request of a run holds the call again."""
    name = name if space in (None, name) else f"{space}.{name}"
    return ToolCall(name, chat.arguments_from_json(arguments), call_id)


def _fields(item: Any) -> Mapping[str, Any]:
    return item if isinstance(item, dict) else {**vars(item), **(item.model_extra or {})}


def _said(items: Iterable[Any]) -> tuple[str, tuple[ToolCall, ...]]:
    texts, calls = [], []
    for item in map(_fields, items):
        if item.get("role") == "assistant":
            content = item.get("content") or ()
            parts = [{"text": content}] if isinstance(content, str) else map(_fields, content)
            texts.append("".join(part.get("text") or part.get("refusal") or "" for part in parts))
        elif call := read_call(item):
            calls.append(call)
    return "\n".join(filter(None, texts)), tuple(calls)


def _is_rich(output: list[Any]) -> bool:
    """It holds a refusal, a citation, a second message or the work of a hosted tool."""
    others = [
        one for one in output if getattr(one, "type", "") not in ("function_call", "reasoning")
    ]
    if len(others) != 1:
        return bool(others)
    parts = getattr(others[0], "content", None) or [None]
    return any(getattr(one, "type", "") != "output_text" or one.annotations for one in parts)


def _built(item: dict[str, Any]) -> Any:
    if item["type"] == "function_call":
        return responses.ResponseFunctionToolCall(**item)
    # This picks the item's class as the client does, and as leniently.
    return responses.Response.construct(output=[item]).output[0]


def _write_call(call: ToolCall, tools: Iterable[Any]) -> dict[str, Any]:
    item: dict[str, Any] = {"call_id": call.id or f"call_{token_hex(8)}"}
    names = {"name": call.name}
    for tool in tools:
        if isinstance(tool, FunctionTool) and tool.qualified_name == call.name:
            # A deferred tool that has no namespace is called as if it were its own.
            if call.name != tool.name or tool.defer_loading:
                names = {"name": tool.name, "namespace": call.name.removesuffix(f".{tool.name}")}
            break
        if isinstance(tool, CustomTool) and tool.name == call.name:
            return item | names | {"type": "custom_tool_call", "input": call.args.get("input", "")}
    else:
        if (kind := f"{call.name}_call") in _LOCAL:
            fixed = {"type": "exec", "env": {}} if call.name == "local_shell" else {}
            return item | {
                "type": kind,
                "status": "completed",
                _LOCAL[kind]: {**fixed, **call.args},
            }
    return item | names | {"type": "function_call", "arguments": chat.arguments_as_json(call.args)}
