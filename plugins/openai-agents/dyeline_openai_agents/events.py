"""A streamed response, as its items and back."""

from collections.abc import Iterator
from typing import Any

from agents import ModelResponse
from openai.types import responses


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
    for number, content in enumerate(item.content if item.type == "message" else ()):
        if content.type == "output_text":
            text = {"delta": content.text, "content_index": number, "logprobs": []}
            yield responses.ResponseTextDeltaEvent, "output_text.delta", part | text
    if item.type == "function_call":
        delta = responses.ResponseFunctionCallArgumentsDeltaEvent
        yield delta, "function_call_arguments.delta", part | {"delta": item.arguments}
    yield responses.ResponseOutputItemDoneEvent, "output_item.done", whole
