"""What runs on a Dask worker.

That process needs its own connections and serves other clients, so it cannot be fenced in. It never
imports the agent: it hands each job to a child process, which keeps all the safety rules.
"""

import time
from collections.abc import Sequence
from threading import RLock, Thread

from attrs import define

from dyeline.kit import Worker

IDLE = 300.0
"""Seconds with no job, after which the client is taken to be gone."""


@define
class _Child:
    worker: Worker
    lessons: Sequence[bytes] = ()
    started: int = 0
    ended: int = 0


_lock = RLock()
_children: dict[str, _Child] = {}


def teach(experiment: str, setup: bytes, lessons: Sequence[bytes]) -> None:
    with _lock:
        if not (child := _children.get(experiment)):
            child = _children[experiment] = _Child(Worker(setup))
            Thread(target=_close_when_idle, args=(experiment, child), daemon=True).start()
        child.lessons = max(child.lessons, lessons, key=len)


def carry_out(experiment: str, job: bytes, lessons: int) -> bytes | None:
    """None if this worker is new, or has fewer lessons."""
    with _lock:
        if not (child := _children.get(experiment)) or len(child.lessons) < lessons:
            return None
        child.started += 1
    try:
        return child.worker.carry_out(child.lessons, job)
    finally:
        with _lock:
            child.ended += 1


def close(experiment: str) -> None:
    with _lock:
        child = _children.pop(experiment, None)
    if child:
        Thread(target=child.worker.close).start()  # Dask calls this on its event loop


def _close_when_idle(experiment: str, child: _Child) -> None:
    while _children.get(experiment) is child:
        ended = child.ended
        time.sleep(IDLE)
        with _lock:
            if child.started == ended:
                close(experiment)
