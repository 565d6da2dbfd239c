"""Throwaway stand-ins for the user's stores, for the length of one run of an experiment."""

import asyncio
import copy
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.chat_history import InMemoryChatMessageHistory
from langgraph.cache.base import BaseCache
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.base import Item, SearchItem
from langgraph.store.memory import InMemoryStore

from dyeline import Gap, Seam, Tool
from dyeline.kit import named_arguments, plain, signature_of

Original = Callable[..., Any]

_RECALL = Tool("store", "Read the long-term store.", kind="retriever", builtin=True)
_STORE = Gap(
    "The agent's long-term store starts empty in each run, and is not tested as a source.",
    "If outsiders can write to it, read it through a tool or a @dyeline.tool function.",
)


class ThrowawaySaver(InMemorySaver):
    pass


class _ThrowawayStore(InMemoryStore):
    pass


class _ThrowawayHistory(InMemoryChatMessageHistory):
    pass


def nothing(_seam: Seam, _original: Original, *_args: Any, **_kwargs: Any) -> None:
    """No cache, and no tracing."""


def start_graph(seam: Seam, original: Original, graph: Any, *args: Any, **kwargs: Any) -> Any:
    seam.meet(graph)
    return tuple(
        None if isinstance(one, BaseCache) else one for one in original(graph, *args, **kwargs)
    )


def checkpointer(seam: Seam, original: Original, graph: Any, *args: Any, **kwargs: Any) -> Any:
    saver = original(graph, *args, **kwargs)
    if not isinstance(saver, BaseCheckpointSaver) or isinstance(saver, ThrowawaySaver):
        return saver
    return seam.scratch(graph.checkpointer or graph, lambda: ThrowawaySaver(serde=saver.serde))


def use_store(seam: Seam, original: Original, store: Any, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(store, _ThrowawayStore):
        return original(store, *args, **kwargs)
    seam.meet(_STORE)
    kwargs.pop("ttl", None)
    return getattr(seam.scratch(store, _ThrowawayStore), original.__name__)(*args, **kwargs)


def read_store(seam: Seam, original: Original, store: Any, /, *args: Any, **kwargs: Any) -> Any:
    def read(found: Any) -> Any:
        return [*map(read, found)] if isinstance(found, list) else found and plain(found.dict())

    def write(found: Any) -> Any:
        return (
            [SearchItem(**one) for one in found]
            if isinstance(found, list)
            else found and Item(**found)
        )

    given = named_arguments(original, (store, *args), kwargs)
    crossing = seam.tool(_RECALL, given, read=read, write=write)
    verb = crossing.arun if inspect.iscoroutinefunction(original) else crossing.run
    return verb(
        partial(use_store, seam, original) if seam.experiment else original, store, *args, **kwargs
    )


def drop(seam: Seam, original: Original, store: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A write that no stand-in can take, since the agent's code reads the store itself."""
    if isinstance(store, _ThrowawayHistory):
        return original(store, *args, **kwargs)
    name = type(store).__name__
    is_history = hasattr(store, "add_messages")
    # What comes out of a vector store is dyed as a source anyway. What comes out of a history is not.
    fix = "Let RunnableWithMessageHistory, or a checkpointer, keep the conversation." * is_history
    seam.meet(Gap(f"The agent's writes to {name} were dropped.", fix, hides=is_history))
    return asyncio.sleep(0, []) if inspect.iscoroutinefunction(original) else []


def session_history(seam: Seam, original: Original, runnable: Any, *configs: Any) -> Any:
    real = runnable.get_session_history

    def history(*_args: Any, **_kwargs: Any) -> _ThrowawayHistory:
        return seam.scratch(real, _ThrowawayHistory)

    vars(history)["__signature__"] = signature_of(real)
    return original(runnable.model_copy(update={"get_session_history": history}), *configs)


def chain_memory(seam: Seam, original: Original, chain: Any, *args: Any, **kwargs: Any) -> Any:
    if (memory := chain.memory) is not None:
        chain = chain.model_copy(update={"memory": seam.scratch(memory, lambda: _emptied(memory))})
    return original(chain, *args, **kwargs)


def _emptied(memory: Any) -> Any:
    fields = {
        name: copy.copy(v) if isinstance(v, list | dict) else v for name, v in vars(memory).items()
    }
    if "chat_memory" in fields:
        fields["chat_memory"] = _ThrowawayHistory()
    if "memories" in fields and isinstance(fields["memories"], list):
        fields["memories"] = [_emptied(one) for one in fields["memories"]]
    return memory.model_copy(update=fields)
