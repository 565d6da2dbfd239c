"""A graph at work: which node is running, what it touches, and where it pauses."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from langgraph.constants import START
from langgraph.errors import GraphInterrupt

from dyeline import Node, Seam, Topology
from dyeline.kit import is_instance, is_users, setting
from dyeline_langchain.calls import CALL
from dyeline_langchain.kinds import function_of

Original = Callable[..., Any]

_PII_REFUSAL = "langchain.agents.middleware._redaction:PIIDetectionError"
# An interrupt rises through every node around the one that raised it, and is noted only once.
_noted: WeakKeyDictionary[Seam, list[object]] = WeakKeyDictionary()


class _WatchedState(dict[str, Any]):
    """A node's state, which notes the keys that are looked up."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.read: set[str] = set()

    def __getitem__(self, key: str) -> Any:
        self.read.add(key)
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None, /) -> Any:
        self.read.add(key)
        return super().get(key, default)


def run_node(seam: Seam, original: Original, task: Any, *args: Any, **kwargs: Any) -> Any:
    with _node(seam, task) as watched:
        return original(watched, *args, **kwargs)


async def arun_node(seam: Seam, original: Original, task: Any, *args: Any, **kwargs: Any) -> Any:
    with _node(seam, task) as watched:
        return await original(watched, *args, **kwargs)


@contextmanager
def _node(seam: Seam, task: Any) -> Iterator[Any]:
    if task.name == START:
        yield task
        return
    body = getattr(task.proc, "steps", [task.proc])[0]
    learns = seam.experiment and is_users(function_of(body))
    if learns and type(task.input) is dict:
        task = dataclasses.replace(task, input=_WatchedState(task.input))
    with seam.within(task.name, body), setting(CALL, (None, "")):
        try:
            yield task
        except GraphInterrupt as pause:
            noted = _noted.setdefault(seam, [])
            for interrupt in pause.args[0]:
                if not any(interrupt is one for one in noted):
                    noted.append(interrupt)
                    seam.guard(_guard_name(task.name, interrupt.value), "paused", interrupt.value)
            raise
        except Exception as error:
            if is_instance(error, _PII_REFUSAL) and not seam.is_refusal(error):
                seam.guard("PIIMiddleware", "refused", error)
            raise
    if learns:
        reads = tuple(task.input.read) if isinstance(task.input, _WatchedState) else None
        writes = tuple(
            key for key, _ in task.writes if not key.startswith(("branch:", "join:", "__"))
        )
        seam.meet(Topology(nodes=(Node(task.name, "worker", reads=reads, writes=writes),)))


def _guard_name(node: str, value: Any) -> str:
    if isinstance(value, dict) and value.get("type") == "tool_approval":
        return "HumanInTheLoopMiddleware"
    return node.removesuffix(".after_model")


def tick(seam: Seam, original: Original, loop: Any) -> Any:
    """Notes the pauses of `interrupt_before` and `interrupt_after`, and that a paused run went on."""
    if not loop.is_nested and original.__name__ == "tick":
        seam.paused = False
    before = list(loop.tasks.values()) if original.__name__ == "after_tick" else None
    try:
        return original(loop)
    except GraphInterrupt:
        wanted = getattr(loop, loop.status)
        for task in before or loop.tasks.values():
            if wanted == "*" or task.name in wanted:
                with seam.within(task.name, loop.nodes[task.name].bound):
                    seam.guard(loop.status, "paused", dict(task.writes) or task.input)
        raise
