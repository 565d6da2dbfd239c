"""Models on the seam."""

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from typing import Any

from pydantic_ai.models import CompletedStreamedResponse
from pydantic_ai.usage import RequestUsage

from dyeline import Crossing, ModelReply, Seam
from dyeline.kit import is_instance
from dyeline_pydantic_ai.messages import from_reply, to_reply
from dyeline_pydantic_ai.requests import Call

Original = Callable[..., Any]

# These end in another model's `request`, and what they do before it may be a guard.
_RELAYS = ("pydantic_ai.models.wrapper:WrapperModel", "pydantic_ai.models.fallback:FallbackModel")


def _begin(seam: Seam, call: Call, read: Original, write: Original) -> tuple[Crossing, list[Any]]:
    asked = call.request()
    crossing = seam.model(asked, read, write)
    if crossing.live and crossing.request is not asked:
        call = call.changed(asked, crossing.request)
    return crossing, [call.model, call.messages, call.settings, call.parameters]


async def request(
    seam: Seam,
    original: Original,
    model: Any,
    messages: Any,
    model_settings: Any,
    model_request_parameters: Any,
) -> Any:
    if is_instance(model, *_RELAYS):
        return await original(model, messages, model_settings, model_request_parameters)
    call = Call(model, messages, model_settings, model_request_parameters)
    crossing, args = _begin(seam, call, to_reply, lambda reply: from_reply(reply, model.model_name))
    return await crossing.arun(original, *args)


@asynccontextmanager
async def request_stream(
    seam: Seam,
    original: Original,
    model: Any,
    messages: Any,
    model_settings: Any,
    model_request_parameters: Any,
    *more: Any,
    **options: Any,
) -> AsyncIterator[Any]:
    given = model, messages, model_settings, model_request_parameters
    if is_instance(model, *_RELAYS):
        async with original(*given, *more, **options) as stream:
            yield stream
        return
    call, failures = Call(*given), list[Exception]()

    def write(reply: ModelReply) -> list[Any]:
        response = from_reply(reply, model.model_name)
        parameters = call.shaped
        return [
            CompletedStreamedResponse(
                response, model_request_parameters=parameters, replay_events=True
            )
        ]

    # To the seam this is a stream of one chunk: the response, which is read once it is closed.
    async def opened(*args: Any) -> AsyncIterator[Any]:
        async with original(*args, *more, **options) as stream:
            yield stream
            if failures:
                raise failures[0]

    crossing, args = _begin(seam, call, lambda streams: to_reply(streams[0].get()), write)
    streams: Any = crossing.astream(opened, *args)
    async with aclosing(streams):
        stream = await anext(streams)
        try:
            yield stream
        except Exception as error:
            failures.append(error)
            await anext(streams, None)
            raise
        await anext(streams, None)


async def count_tokens(*_args: Any, **_kwargs: Any) -> RequestUsage:
    """Counting would send the prompt to the provider."""
    return RequestUsage()
