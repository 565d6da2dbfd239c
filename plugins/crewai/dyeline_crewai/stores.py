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
RECALL = Tool("memory", "Recall from memory.", kind="retriever", builtin=True)
MEMORY_GAP = Gap(
    "Memory starts empty in an experiment, so what it holds today is not tested as a source.",
    "Treat every source of earlier runs as able to reach the agents that share this memory.",
)
# Memories and persistence that are built apart share one database by default, so these do too.
_MEMORY, _STATES = object(), object()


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


def _records(seam: Seam) -> list[MemoryRecord]:
    seam.meet(MEMORY_GAP)
    return seam.scratch(_MEMORY, list)


def recall(seam: Seam, original: Original, memory: Any, query: str, *args: Any, **kw: Any) -> Any:
    def search() -> Any:
        if not seam.experiment:
            return original(memory, query, *args, **kw)
        # Any record could be the nearest one.
        return [MemoryMatch(record=record, score=1.0) for record in _records(seam)]

    def write(matches: Any) -> Any:
        return kit.typed(matches, list[MemoryMatch])

    return seam.tool(RECALL, {"query": query}, write=write).run(search)


def remember_many(
    seam: Seam, _original: Original, memory: Any, contents: Any, *_: Any, **__: Any
) -> Any:
    records = [] if memory.read_only else [MemoryRecord(content=text) for text in contents]
    _records(seam).extend(records)
    return records


def remember(seam: Seam, original: Original, memory: Any, content: str, *_: Any, **__: Any) -> Any:
    return next(iter(remember_many(seam, original, memory, [content])), None)


def extract(_seam: Seam, _original: Original, _memory: Any, content: str) -> list[str]:
    """A model picks what to keep, and could pick all of it."""
    return [content]


def save_state(
    seam: Seam, _original: Original, _store: Any, flow_uuid: str, method_name: str, state_data: Any
) -> None:
    states: dict[str, Any] = seam.scratch(_STATES, dict)
    states[flow_uuid] = kit.plain(state_data)


def load_state(seam: Seam, _original: Original, _store: Any, flow_uuid: str) -> Any:
    states: dict[str, Any] = seam.scratch(_STATES, dict)
    return kit.plain(states.get(flow_uuid))
