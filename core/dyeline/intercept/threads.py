"""Carries a run into the threads and pool work that it starts.

Only dyeline's own variables are carried: the whole context would change how frameworks behave.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, wraps
from threading import Thread, Timer
from typing import Any

from dyeline.hookspecs import Patch
from dyeline.intercept.lockdown import LOCKDOWN
from dyeline.scope import SCOPE, Scope, setting
from dyeline.source.ownership import is_instance, is_users

_INTERPRETERS = "concurrent.futures.interpreter:InterpreterPoolExecutor"
"""A kind of thread pool whose work is pickled, and so can carry no run."""


def _carried(work: Callable[..., Any]) -> Callable[..., Any]:
    scope, lockdown = SCOPE.get(), LOCKDOWN.get()

    def carried(*args: Any, **kwargs: Any) -> Any:
        with setting(SCOPE, scope), setting(LOCKDOWN, lockdown):
            return work(*args, **kwargs)

    return carried


def _in_run() -> bool:
    scope = SCOPE.get()
    return scope.seam is not None or scope.unfenced or LOCKDOWN.get() is not None


def _hand_to_pool(hand: Callable[..., Any], pool: Any, work: Any, /, *args: Any, **kw: Any) -> Any:
    work = _carried(work)
    # A worker that the pool starts now will serve other callers later, so it inherits nothing.
    with setting(SCOPE, Scope()), setting(LOCKDOWN, None):
        return hand(pool, work, *args, **kw)


@cache
def install() -> None:
    real_submit: Callable[..., Any] = ThreadPoolExecutor.submit
    real_start = Thread.start

    @wraps(real_submit)
    def submit(pool: Any, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not _in_run() or is_instance(pool, _INTERPRETERS):
            return real_submit(pool, work, *args, **kwargs)
        future = _hand_to_pool(real_submit, pool, work, *args, **kwargs)
        if lockdown := LOCKDOWN.get():
            lockdown.busy[future] = SCOPE.get().seam
            future.add_done_callback(lockdown.busy.pop)
        return future

    @wraps(real_start)
    def start(thread: Thread) -> None:
        if not _in_run():
            return real_start(thread)
        lockdown, carried = LOCKDOWN.get(), _carried(thread.run)
        busy = lockdown.busy if lockdown else {}

        def run() -> None:
            try:
                carried()
            finally:
                busy.pop(thread, None)
                del vars(thread)["run"]

        # Libraries keep idle workers for good, so only the user's threads count as unfinished work.
        work = getattr(thread, "_target", None) or thread.run
        if isinstance(thread, Timer) or is_users(work):
            busy[thread] = SCOPE.get().seam
        vars(thread)["run"] = run
        return real_start(thread)

    ThreadPoolExecutor.submit = submit  # type: ignore[method-assign]
    Thread.start = start  # type: ignore[assignment]


def _map(
    _seam: object, hand: Callable[..., Any], pool: Any, func: Any, *args: Any, **kw: Any
) -> Any:
    return _hand_to_pool(hand, pool, func, *args, **kw)


PATCHES = tuple(
    Patch("multiprocessing.pool", f"ThreadPool.{method}", _map)
    for method in ("apply_async", "_map_async", "imap", "imap_unordered")
)
