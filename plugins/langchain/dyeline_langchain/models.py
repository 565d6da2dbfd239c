"""Chat models on the seam."""

import json
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import reduce
from typing import Any

from attrs import asdict, evolve
from langchain_core.messages import LC_ID_PREFIX, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import BaseTool

from dyeline import Crossing, ModelReply, ModelRequest, Seam, Usage
from dyeline.kit import rewritten_messages, rewritten_options
from dyeline_langchain.executors import speaking
from dyeline_langchain.messages import (
    chunk_from_reply,
    from_message,
    from_reply,
    to_messages,
    to_reply,
)
from dyeline_langchain.requests import read_tools, to_request
from dyeline_langchain.tools import NARROWED, describe_tool

Original = Callable[..., Any]

# Some models keep their tools to themselves, and do not pass them on with each call.
_bound: ContextVar[tuple[object, Sequence[Any]]] = ContextVar("bound", default=(None, ()))


def bind_tools(
    seam: Seam, original: Original, model: Any, tools: Sequence[Any], *args: Any, **kwargs: Any
) -> Any:
    for tool in tools:
        if isinstance(tool, BaseTool):
            seam.meet(tool)
    bound = original(model, tools, *args, **kwargs)
    _bound.set((bound, tools))
    return bound


def _call(
    verb: Original, read: Callable[[Any], BaseMessage], write: Callable[..., Any]
) -> Original:
    def call(
        seam: Seam,
        original: Original,
        model: Any,
        /,
        messages: list[BaseMessage],
        *args: Any,
        **options: Any,
    ) -> Any:
        holder, tools = _bound.get()
        given = {"tools": tools, **options} if holder is model else options
        request = to_request(model, to_messages(seam, messages), given)
        request, spoken = speaking(_narrowed(request, tools) if tools else request)

        def answer(reply: ModelReply) -> Any:
            reply = spoken(reply)
            return write(reply, **_fields(reply, request, options))

        crossing = seam.model(request, lambda native: to_reply(read(native)), answer)
        if crossing.live and crossing.request is not request:
            messages = rewritten_messages(request, crossing.request, messages, from_message)
            options = rewritten_options(request, crossing.request, options, read_tools)
        if crossing.live and seam.experiment and model.cache is not False:
            model = model.model_copy(update={"cache": False})
        return verb(crossing, original, model, messages, *args, **options)

    return call


def _narrowed(request: ModelRequest, bound: Sequence[Any]) -> ModelRequest:
    """With what is known of the tools' parameters beyond their schemas."""
    own = (describe_tool(tool) for tool in bound if isinstance(tool, BaseTool))
    narrow = {tool.name: tool.parameters for tool in own if NARROWED in tool.parameters}
    tools = (evolve(t, parameters=narrow[t.name]) if t.name in narrow else t for t in request.tools)
    return evolve(request, tools=tuple(tools)) if narrow else request


def _fields(reply: ModelReply, request: ModelRequest, options: dict[str, Any]) -> dict[str, Any]:
    """What a provider's reply has beside its text and calls, and code may count on."""
    usage = reply.usage or Usage()
    return {
        "additional_kwargs": _extras(reply, options, parsed=request.schema is not None),
        "response_metadata": {
            "finish_reason": "tool_calls" if reply.calls else "stop",
            "model_name": request.model,
        },
        "usage_metadata": {
            **asdict(usage),
            "total_tokens": usage.input_tokens + usage.output_tokens,
        },
    }


def _extras(reply: ModelReply, options: dict[str, Any], *, parsed: bool) -> dict[str, Any]:
    """What OpenAI's parsers look for."""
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


def _generated(crossing: Crossing, original: Original, model: Any, /, *args: Any, **kw: Any) -> Any:
    """A reply that the provider did not give goes to the callbacks that listen for a stream too."""
    result = crossing.run(original, model, *args, **kw)
    if not crossing.live and (manager := kw.get("run_manager")):
        model._replay_v2_events_for_cache_hit(result.generations, **kw)
        if chunk := _token(model, result, kw, async_api=False):
            manager.on_llm_new_token(chunk.text, chunk=chunk)
    return result


async def _agenerated(
    crossing: Crossing, original: Original, model: Any, /, *args: Any, **kw: Any
) -> Any:
    result = await crossing.arun(original, model, *args, **kw)
    if not crossing.live and (manager := kw.get("run_manager")):
        await model._areplay_v2_events_for_cache_hit(result.generations, **kw)
        if chunk := _token(model, result, kw, async_api=True):
            await manager.on_llm_new_token(chunk.text, chunk=chunk)
    return result


def _token(model: Any, result: Any, options: dict[str, Any], *, async_api: bool) -> Any:
    how = {**options, "async_api": async_api}
    if model._should_use_protocol_streaming(**how) or not model._should_stream(**how):
        return None
    message = result.generations[0].message
    message.id = f"{LC_ID_PREFIX}-{options['run_manager'].run_id}"  # or it would be sent twice
    fields = message.model_dump(
        include={"id", "additional_kwargs", "response_metadata", "usage_metadata"}
    )
    return _chunks(to_reply(message), **fields)[0]


def _first(result: ChatResult) -> BaseMessage:
    return result.generations[0].message


generate, agenerate = _call(_generated, _first, _result), _call(_agenerated, _first, _result)
stream = _call(Crossing.stream, _joined, _chunks)
astream = _call(Crossing.astream, _joined, _chunks)
