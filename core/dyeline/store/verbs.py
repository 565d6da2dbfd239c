"""`runs` and `show`."""

from functools import partial

import anyio

from dyeline.store.store import RunSummary, Store, StorePath
from dyeline.trace import Trace


def runs_sync(
    *, limit: int = 20, trials: bool = False, store: StorePath = None
) -> list[RunSummary]:
    """The stored runs, newest first. `trials` includes those that scans made."""
    return Store(store).runs(limit, trials=trials)


def show_sync(run: str = "last", *, store: StorePath = None) -> Trace:
    """A stored run, by its id, the start of its id, or `last`."""
    return Store(store).load(run)


async def runs(
    *, limit: int = 20, trials: bool = False, store: StorePath = None
) -> list[RunSummary]:
    """See `runs_sync`."""
    return await anyio.to_thread.run_sync(
        partial(runs_sync, limit=limit, trials=trials, store=store)
    )


async def show(run: str = "last", *, store: StorePath = None) -> Trace:
    """See `show_sync`."""
    return await anyio.to_thread.run_sync(partial(show_sync, run, store=store))
