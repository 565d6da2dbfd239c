"""Keeps an experiment out of the user's conversation stores and telemetry."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from opentelemetry.trace import INVALID_SPAN

from dyeline import Seam


def use_store(seam: Seam, original: Callable[..., Any], store: Any, *args: Any, **kw: Any) -> Any:
    if any(store is stand_in for _, stand_in in list(seam.scratches.values())):
        return original(store, *args, **kw)
    make = import_module("pydantic_ai.conversation_store").InMemoryConversationStore
    return getattr(seam.scratch(store, make), original.__name__)(*args, **kw)


def no_span(*_args: Any, **_kwargs: Any) -> Any:
    return INVALID_SPAN


def nothing(*_args: Any, **_kwargs: Any) -> None:
    return None
