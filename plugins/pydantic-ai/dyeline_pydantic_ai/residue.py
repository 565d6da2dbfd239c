"""Keeps an experiment out of the user's conversation stores and telemetry."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from opentelemetry.trace import INVALID_SPAN

from dyeline import Seam
from dyeline_pydantic_ai.messages import dumped, restored


async def use_store(
    seam: Seam, original: Callable[..., Any], store: Any, *args: Any, **kw: Any
) -> Any:
    if not seam.experiment or any(store is own for _, own in list(seam.scratches.values())):
        return await original(store, *args, **kw)
    make = import_module("pydantic_ai.conversation_store").InMemoryConversationStore
    return await getattr(seam.scratch(store, make), original.__name__)(*args, **kw)


async def load(
    seam: Seam, original: Callable[..., Any], store: Any, conversation_id: str, **options: Any
) -> Any:
    """A replay's store starts with what the run found in the real one."""
    found = await use_store(seam, original, store, conversation_id, **options)
    key = f"conversation {conversation_id}"
    if not seam.experiment:
        seam.notes.setdefault(key, found and dumped(found.messages))
    elif found is None and (held := seam.notes.get(key)):
        make = import_module("pydantic_ai.conversation").Conversation
        del seam.notes[key]
        earlier = make(messages=restored(held), conversation_id=conversation_id)
        await store.save(earlier, scope=options.get("scope"))
        return await store.load(conversation_id, **options)
    return found


def no_span(*_args: Any, **_kwargs: Any) -> Any:
    return INVALID_SPAN


def nothing(*_args: Any, **_kwargs: Any) -> None:
    return None
