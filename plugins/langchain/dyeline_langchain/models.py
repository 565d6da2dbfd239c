"""Chat models on the seam."""

import json
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import reduce
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

from dyeline import ModelReply, Seam
from dyeline.kit import rewritten_messages, rewritten_options
from dyeline_langchain.executors import speaking
from dyeline_langchain.messages import chunk_from_reply, from_message, from_reply, to_reply
from dyeline_langchain.requests import read_tools, to_request

Original = Callable[..., Any]

# Some models keep their tools to themselves, and do not pass them on with each call.
_bound: ContextVar[tuple[object, Sequence[Any]]] = ContextVar("bound", default=(None, ()))


def bind_tools(
    seam: Seam, original: Original, model: Any, tools: Sequence[Any], *args: Any, **kwargs: Any
) -> Any:
    for tool in tools:
        if hasattr(tool, "args_schema"):
            seam.meet(tool)
    bound = original(model, tools, *args, **kwargs)
    _bound.set((bound, tools))
    return bound


def _call(verb: str, read: Callable[[Any], BaseMessage], write: Callable[..., Any]) -> Original:
    def call(
        seam: Seam,
        original: Original,
        model: Any,
        messages: list[BaseMessage],
        *args: Any,
        **options: Any,
    ) -> Any:
        holder, tools = _bound.get()
        request = to_request(
            model, messages, {"tools": tools, **options} if holder is model else options
        )
        request, spoken = speaking(request)

        def answer(reply: ModelReply) -> Any:
            reply = spoken(reply)
            return write(reply, **_extras(reply, options, parsed=request.schema is not None))

        crossing = seam.model(request, lambda native: to_reply(read(native)), answer)
        if crossing.live and crossing.request is not request:
            messages = rewritten_messages(request, crossing.request, messages, from_message)
            options = rewritten_options(request, crossing.request, options, read_tools)
        if crossing.live and seam.experiment and model.cache is not False:
            model = model.model_copy(update={"cache": False})
        return getattr(crossing, verb)(original, model, messages, *args, **options)

    return call


def _extras(reply: ModelReply, options: dict[str, Any], *, parsed: bool) -> dict[str, Any]:
    """What OpenAI's parsers look for beside the message's own fields."""
    if reply.calls and "functions" in options:
        return {
            "function_call": {
                "name": reply.calls[0].name,
                "arguments": json.dumps(reply.calls[0].args),
            }
        }
    if parsed:
        with suppress(ValueError):
            return {"parsed": json.loads(reply.text)}
    return {}


def _result(reply: ModelReply, **extra: Any) -> ChatResult:
    return ChatResult(generations=[ChatGeneration(message=from_reply(reply, **extra))])


def _chunks(reply: ModelReply, **extra: Any) -> list[ChatGenerationChunk]:
    return [ChatGenerationChunk(message=chunk_from_reply(reply, **extra))]


def _joined(chunks: list[ChatGenerationChunk]) -> BaseMessage:
    first, *rest = (chunk.message for chunk in chunks)
    return (
        first + rest
        if rest and first.type == "AIMessageChunk"
        else reduce(operator.add, rest, first)
    )


generate = _call("through", lambda result: result.generations[0].message, _result)
stream = _call("stream", _joined, _chunks)
astream = _call("astream", _joined, _chunks)
