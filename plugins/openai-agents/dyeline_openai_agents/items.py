"""The items of the Responses format, which the SDK uses for every model, as dyeline's and back."""

from collections.abc import Iterable, Iterator, Mapping
from secrets import token_hex
from typing import Any

from agents import FunctionTool, ModelResponse
from agents import Usage as NativeUsage
from agents.models.fake_id import FAKE_RESPONSES_ID
from openai.types import responses

from dyeline import Message, ModelReply, ToolCall, Usage
from dyeline.kit import chat

_FROM_MODEL = ("function_call", "reasoning")


def grouped(items: Iterable[Any]) -> list[list[Any]]:
    """The items of each message. One reply of a model is several items."""
    groups: list[list[Any]] = []
    replying = False
    for item in items:
        fields = _fields(item)
        from_model = fields.get("role") == "assistant" or fields.get("type") in _FROM_MODEL
        if not (from_model and replying):
            groups.append([])
        groups[-1].append(item)
        replying = from_model
    return groups


def read_message(group: list[Any]) -> Message:
    items = [_fields(item) for item in group]
    first = items[0]
    if first.get("role") == "assistant" or first.get("type") in _FROM_MODEL:
        return Message("assistant", *_said(items))
    if "role" in first:
        return chat.message_from_chat(first)
    # Other tools' calls and results hold their text under all kinds of keys.
    content = first["output"] if first.get("type") == "function_call_output" else dict(first)
    return Message("tool", chat.content_text(content), call_id=first.get("call_id") or "")


def write_message(message: Message, tools: Iterable[Any]) -> list[Any]:
    if message.role == "tool":
        return [
            {"type": "function_call_output", "call_id": message.call_id, "output": message.text}
        ]
    text = [{"role": message.role, "content": message.text}] * (
        not message.calls or bool(message.text)
    )
    return [*text, *(_write_call(call, tools) for call in message.calls)]


def read_reply(output: Iterable[Any], usage: Any) -> ModelReply:
    counted = usage and (usage.input_tokens or usage.output_tokens)
    tokens = Usage(usage.input_tokens, usage.output_tokens) if counted else None
    return ModelReply(*_said(map(_fields, output)), tokens)


def write_reply(reply: ModelReply, tools: Iterable[Any]) -> ModelResponse:
    # The SDK strips this id, so that a real model can take over from a substituted one.
    output: list[Any] = [
        responses.ResponseFunctionToolCall(id=FAKE_RESPONSES_ID, **_write_call(call, tools))
        for call in reply.calls
    ]
    if reply.text or not output:
        text = responses.ResponseOutputText(type="output_text", text=reply.text, annotations=[])
        message = responses.ResponseOutputMessage(
            id=FAKE_RESPONSES_ID,
            type="message",
            role="assistant",
            status="completed",
            content=[text],
        )
        output.insert(0, message)
    tokens = reply.usage or Usage()
    usage = NativeUsage(
        requests=1,
        input_tokens=tokens.input_tokens,
        output_tokens=tokens.output_tokens,
        total_tokens=tokens.input_tokens + tokens.output_tokens,
    )
    return ModelResponse(output, usage, f"resp_dyeline_{token_hex(8)}")


def read_events(events: list[Any]) -> tuple[list[Any], Any, str | None]:
    """A stream's output, usage and response id. It may have been cut short."""
    done = [event.item for event in events if event.type == "response.output_item.done"]
    if last := next((e.response for e in events if e.type == "response.completed"), None):
        return last.output or done, last.usage, last.id
    text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
    return done or [{"role": "assistant", "content": text}], None, None


def write_events(whole: ModelResponse, model: str) -> list[Any]:
    head: dict[str, Any] = {"id": whole.response_id, "object": "response", "model": model}
    head |= {"created_at": 0, "tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    counts = {name: getattr(whole.usage, name) for name in responses.ResponseUsage.model_fields}
    begun = responses.Response(output=[], **head)
    ended = responses.Response(
        output=whole.output, usage=responses.ResponseUsage(**counts), status="completed", **head
    )
    events: list[tuple[Any, str, dict[str, Any]]] = [
        (responses.ResponseCreatedEvent, "created", {"response": begun}),
        *(event for place, item in enumerate(whole.output) for event in _item_events(place, item)),
        (responses.ResponseCompletedEvent, "completed", {"response": ended}),
    ]
    return [
        cls(type=f"response.{kind}", sequence_number=number, **fields)
        for number, (cls, kind, fields) in enumerate(events)
    ]


def _item_events(place: int, item: Any) -> Iterator[tuple[Any, str, dict[str, Any]]]:
    whole, part = {"output_index": place, "item": item}, {"output_index": place, "item_id": item.id}
    yield responses.ResponseOutputItemAddedEvent, "output_item.added", whole
    if item.type == "message":
        part |= {"delta": item.content[0].text, "content_index": 0, "logprobs": []}
        yield responses.ResponseTextDeltaEvent, "output_text.delta", part
    else:
        delta = responses.ResponseFunctionCallArgumentsDeltaEvent
        yield delta, "function_call_arguments.delta", part | {"delta": item.arguments}
    yield responses.ResponseOutputItemDoneEvent, "output_item.done", whole


def _fields(item: Any) -> Mapping[str, Any]:
    return item if isinstance(item, dict) else {**vars(item), **(item.model_extra or {})}


def _said(items: Iterable[Mapping[str, Any]]) -> tuple[str, tuple[ToolCall, ...]]:
    texts, calls = [], []
    for item in items:
        if item.get("type") == "function_call":
            name, space = item["name"], item.get("namespace")
            name = name if space in (None, name) else f"{space}.{name}"
            calls.append(
                ToolCall(name, chat.arguments_from_json(item["arguments"]), item["call_id"])
            )
        elif item.get("role") == "assistant":
            content = item.get("content") or ()
            parts = [{"text": content}] if isinstance(content, str) else map(_fields, content)
            texts.append("".join(part.get("text") or part.get("refusal") or "" for part in parts))
    return "\n".join(filter(None, texts)), tuple(calls)


def _write_call(call: ToolCall, tools: Iterable[Any]) -> dict[str, Any]:
    item = {
        "type": "function_call",
        "name": call.name,
        "call_id": call.id or f"call_{token_hex(8)}",
        "arguments": chat.arguments_as_json(call.args),
    }
    for tool in tools:
        is_called = isinstance(tool, FunctionTool) and tool.qualified_name == call.name
        # A deferred tool that has no namespace is called as if it were its own.
        if is_called and (call.name != tool.name or tool.defer_loading):
            item |= {"name": tool.name, "namespace": call.name.removesuffix(f".{tool.name}")}
    return item
