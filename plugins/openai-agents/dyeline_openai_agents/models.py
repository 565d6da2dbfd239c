"""Model calls on the seam."""

import copy
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from typing import Any

from openai import AsyncOpenAI, OpenAIError

from dyeline import Seam
from dyeline_openai_agents.guards import let_checks_go_first
from dyeline_openai_agents.requests import Call

Original = Callable[..., Any]


async def respond(seam: Seam, original: Original, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    if seam.experiment:
        await let_checks_go_first(seam)
    call = Call(seam, model, args, kwargs)
    crossing = seam.model(call.request, call.read, call.write)
    return await crossing.arun(call.send, original, crossing)


async def stream(
    seam: Seam, original: Original, model: Any, /, *args: Any, **kwargs: Any
) -> AsyncIterator[Any]:
    if seam.experiment:
        await let_checks_go_first(seam)
    call = Call(seam, model, args, kwargs)
    crossing = seam.model(call.request, call.read_events, call.write_events)
    events: Any = crossing.astream(call.send, original, crossing)
    async with aclosing(events):
        async for event in events:
            yield event


def client(_seam: Seam, original: Original, provider: object, /) -> Any:
    """With no key, put the error off until the model is really called."""
    try:
        return original(provider)
    except OpenAIError as error:
        missing = error

    async def no_key() -> str:
        raise missing

    keyless: Any = copy.copy(provider)
    keyless._stored_api_key = no_key
    built: AsyncOpenAI = original(keyless)
    return built
