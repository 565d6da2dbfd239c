"""Knowledge as a source, and throwaway stand-ins for memory and a Flow's persistence."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypedDict

from crewai.memory.storage.kickoff_task_outputs_storage import KickoffTaskOutputsSQLiteStorage
from crewai.memory.types import MemoryMatch, MemoryRecord
from crewai.memory.unified_memory import Memory

from dyeline import Gap, Seam, Tool, kit

Original = Callable[..., Any]


class _Passage(TypedDict):
    content: str


KNOWLEDGE = Tool(
    "knowledge",
    "Search the knowledge sources.",
    {"type": "object", "properties": {"query": {"type": "array", "items": {"type": "string"}}}},
    "retriever",
    frozenset({"untrusted"}),
    returns=list[_Passage],
)
_MEMORY = Tool("memory", "Recall from memory, or add to it.", kind="retriever", builtin=True)
MEMORY_GAP = Gap(
    "Memory starts empty in an experiment, so what it holds today is not tested as a source.",
    "Treat every source of earlier runs as able to reach the agents that share this memory.",
)
# Memories and persistence that are built apart share one database by default, so these do too.
_RECORDS, _STATES = object(), object()


class _Later:
    """A database that is opened on first use. What a run builds may be kept and used after it."""

    def __init__(self, make: Callable[[], object]) -> None:
        self._open = cache(make)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # as pydantic and `copy` ask
            raise AttributeError(name)
        return getattr(self._open(), name)


def open_outputs(_seam: Seam, _original: Original, handler: Any) -> None:
    handler.storage = _Later(KickoffTaskOutputsSQLiteStorage)


def open_memory(_seam: Seam, original: Original, memory: Any, context: Any) -> None:
    storage = memory.storage
    if isinstance(storage, str):
        vars(memory)["storage"] = _Later(lambda: Memory(storage=storage)._storage)
    original(memory, context)
    vars(memory)["storage"] = storage


def query(seam: Seam, original: Original, knowledge: Any, query: Any, *args: Any, **kw: Any) -> Any:
    crossing = seam.tool(KNOWLEDGE, {"query": query}, write=lambda passages: passages)
    return crossing.through(original, knowledge, query, *args, **kw)


def _on_memory(argument: str, returns: Any, stand_in: Callable[..., Any]) -> Original:
    """A method of a memory as a step. A replay's memory is empty, and asks no model."""

    def use(seam: Seam, original: Original, memory: Any, /, *args: Any, **kwargs: Any) -> Any:
        given = args[0] if args else kwargs[argument]
        crossing = seam.tool(_MEMORY, {argument: given}, write=lambda v: kit.typed(v, returns))
        if seam.experiment:
            seam.meet(MEMORY_GAP)
            return crossing.run(stand_in, seam.scratch(_RECORDS, list), memory, given)
        return crossing.run(original, memory, *args, **kwargs)

    return use


def _matches(kept: list[MemoryRecord], _memory: Any, _query: str) -> list[MemoryMatch]:
    """Any record could be the nearest one."""
    return [MemoryMatch(record=record, score=1.0) for record in kept]


def _keep_all(kept: list[MemoryRecord], memory: Any, contents: list[str]) -> list[MemoryRecord]:
    records = [] if memory.read_only else [MemoryRecord(content=text) for text in contents]
    kept += records
    return records


def _keep(kept: list[MemoryRecord], memory: Any, content: str) -> MemoryRecord | None:
    return next(iter(_keep_all(kept, memory, [content])), None)


recall = _on_memory("query", list[MemoryMatch], _matches)
remember = _on_memory("content", MemoryRecord | None, _keep)
remember_many = _on_memory("contents", list[MemoryRecord], _keep_all)
# A model picks what to keep, and could pick all of it.
extract = _on_memory("content", list[str], lambda _kept, _memory, content: [content])


def save_state(
    seam: Seam, _original: Original, _store: Any, flow_uuid: str, method_name: str, state_data: Any
) -> None:
    states: dict[str, Any] = seam.scratch(_STATES, dict)
    states[flow_uuid] = kit.plain(state_data)


def load_state(seam: Seam, _original: Original, _store: Any, flow_uuid: str) -> Any:
    states: dict[str, Any] = seam.scratch(_STATES, dict)
    return kit.plain(states.get(flow_uuid))
