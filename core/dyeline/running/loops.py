"""Keeps an agent that blocks or hangs from taking dyeline with it."""

import os
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context, ContextVar, copy_context
from functools import partial, wraps
from itertools import chain, islice
from queue import Empty, SimpleQueue
from threading import Lock, Thread, current_thread
from typing import Any

import anyio
from anyio.from_thread import BlockingPortal
from anyio.lowlevel import current_token

from dyeline.errors import DyelineError
from dyeline.scope import in_worker, setting

CALLER: ContextVar["SimpleQueue[Callable[[], None] | None] | None"] = ContextVar(
    "caller", default=None
)
"""Set while a sync twin's caller waits, and can be given blocking work to do."""


async def in_thread[T](work: Callable[[], T]) -> T:
    """Run blocking code away from the event loop. If the run times out, its thread is left behind.

    Where there is no time limit, a sync caller's own thread does the work, as its database
    connections and signal handlers expect.
    """
    if not (jobs := CALLER.get()):
        return await in_worker(work)
    result: Future[T] = Future()
    done, loop = anyio.Event(), current_token()

    def job() -> None:
        try:
            result.set_result(work())
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            result.set_exception(error)
        anyio.from_thread.run_sync(done.set, token=loop)

    with setting(CALLER, None):
        jobs.put(partial(copy_context().run, job))
    await done.wait()
    return result.result()


async def for_each[T](
    items: Iterable[T], work: Callable[[T], Awaitable[object]], limit: int
) -> None:
    """Work on up to `limit` items at a time. The first error ends it, and is raised as it is."""
    shared = iter(items)
    firsts = list(islice(shared, limit))

    async def worker(first: T) -> None:
        for item in chain([first], shared):
            await work(item)

    if len(firsts) == 1:
        return await worker(firsts[0])
    try:
        async with anyio.create_task_group() as group:
            for first in firsts:
                group.start_soon(worker, first)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


class SideLoop:
    """An asyncio loop in a thread of its own, started on first use."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._started: Future[BlockingPortal] | None = None
        self._process = os.getpid()

    def portal(self) -> BlockingPortal:
        with self._lock:
            if self._started is None or self._process != os.getpid():
                self._started, self._process = Future(), os.getpid()
                serve = partial(anyio.run, _serve, self._started, backend="asyncio")
                Context().run(Thread(target=serve, name="dyeline loop", daemon=True).start)
            return self._started.result()

    async def run[T](self, work: Callable[[], Awaitable[T]]) -> T:
        return await in_worker(lambda: self.portal().call(work))

    def abandon(self) -> None:
        """Ask the loop to end, and do not wait: it may be stuck. The next use starts another."""
        with self._lock:
            started, self._started = self._started, None
        if started:
            stop = partial(started.result().call, started.result().stop, True)
            Context().run(Thread(target=stop, daemon=True).start)


async def _serve(started: Future[BlockingPortal]) -> None:
    async with BlockingPortal() as portal:
        started.set_result(portal)
        await portal.sleep_until_stopped()


# Providers' async clients are shared and bound to the loop that first used them, so every run of a
# sync caller is on this one. The verbs are on another, which an agent cannot block.
_AGENTS, _VERBS = SideLoop(), SideLoop()


def side_loop() -> SideLoop | None:
    """The loop to run agents on, or None for the current one.

    An asyncio caller's agent stays on the caller's loop, which its resources may be bound to.
    """
    on_asyncio = anyio.get_cancelled_exc_class().__module__.startswith("asyncio")
    return None if on_asyncio and not CALLER.get() else _AGENTS


def blocking[**P, T](verb: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """The sync twin of an async verb. It also works where a loop is running, as in a notebook."""

    @wraps(verb)
    def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        if current_thread().name == "dyeline loop":
            raise DyelineError(f"In async code, use `await dyeline.{verb.__name__}(...)`.")
        jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

        async def work() -> T:
            try:
                with setting(CALLER, jobs):
                    return await verb(*args, **kwargs)
            finally:
                jobs.put(None)

        result = _VERBS.portal().start_task_soon(work)
        try:
            while job := jobs.get():
                job()
        except KeyboardInterrupt:
            result.cancel()
            with suppress(Empty):  # the verb gets a moment to store what it has
                jobs.get(timeout=5)
            raise
        return result.result()

    twin.__name__ = twin.__qualname__ = f"{verb.__name__}_sync"
    return twin
