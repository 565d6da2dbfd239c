"""The verbs on stored runs. They only touch a local file, so each is written in its sync form."""

import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial, wraps
from pathlib import Path

from dyeline.errors import DyelineError, unknown
from dyeline.registry import registry
from dyeline.running.address import same_agent
from dyeline.running.environment import missing_plugin
from dyeline.scope import in_worker
from dyeline.store.files import document_of, read_run, readable, write_text
from dyeline.store.rows import RunSummary
from dyeline.store.store import REAL, Query, Store, StorePath, names_of, redacted
from dyeline.trace import Trace

RunRef = str | os.PathLike[str] | Trace
"""A run's id or the start of it, `last`, an exported file, or the trace itself."""


def runs_sync(
    *,
    limit: int = 20,
    target: str | None = None,
    tags: Iterable[str] = (),
    status: str | None = None,
    commit: str | None = None,
    origins: Iterable[str] = (),
    trials: bool = False,
    store: StorePath = None,
) -> list[RunSummary]:
    """The stored runs, newest first. `trials` includes those that scans made."""
    kept = Store(store)
    targets = [one for one in kept.targets() if same_agent(one, target)] if target else []
    if target and not targets:
        return []
    return kept.runs(
        Query(names_of(origins), trials, targets, names_of(tags), status, commit, limit)
    )


def show_sync(run: RunRef = "last", *, store: StorePath = None) -> Trace:
    """A run, by its id, the start of its id, `last`, or the file that it was exported to."""
    if isinstance(run, Trace):
        return run
    if not isinstance(run, str) or run.endswith(".json") or os.sep in run:
        return redacted(read_run(Path(run)))[0]
    return Store(store).load(run)


def select(
    runs: Sequence[RunRef], tags: Iterable[str], target: str | None, store: StorePath
) -> list[Trace]:
    """The runs that are named, then, oldest first, the real ones that have the tags and the target."""
    tags = names_of(tags)
    named = [runs] if isinstance(runs, str | Trace) else list(runs)
    if tags or target:
        found = runs_sync(limit=-1, target=target, tags=tags, origins=REAL, store=store)
        if not found:
            raise DyelineError("No stored run has that tag or target. `dyeline runs` lists them.")
        named += [one.id for one in reversed(found)]
    if not named:
        raise DyelineError("Name some runs, or choose them with --tag or --target.")
    traces = (show_sync(one, store=store) for one in named)
    return list({trace.id: trace for trace in traces}.values())


def export_sync(
    run: RunRef = "last",
    file: str | os.PathLike[str] | None = None,
    *,
    format: str = "dyeline",
    store: StorePath = None,
) -> str:
    """The run as readable JSON, which is also written to `file` if one is given."""
    makers = {"dyeline": document_of}
    if format not in makers and format not in (makers := registry().named("dyeline_exporters")):
        if format == "otlp":
            raise missing_plugin("--format otlp", "importers")
        raise unknown("format", format, ["dyeline", *makers])
    text = readable(makers[format](redacted(show_sync(run, store=store))[0]))
    if file is not None:
        write_text(Path(file), text)
    return text


def tag_sync(run: str, *tags: str, remove: bool = False, store: StorePath = None) -> Trace:
    """Add tags to a stored run, or remove them."""
    kept = Store(store)
    kept.tag(found := kept.find(run), tags, remove=remove)
    return kept.load(found)


def delete_sync(*runs: str, store: StorePath = None) -> list[str]:
    """Delete stored runs, all or none, and return their ids."""
    kept = Store(store)
    ids = list(dict.fromkeys(map(kept.find, runs)))
    kept.delete(ids)
    return ids


def awaitable[**P, T](verb: Callable[P, T]) -> Callable[P, Awaitable[T]]:
    """The async twin of a sync verb."""

    @wraps(verb)
    async def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        return await in_worker(partial(verb, *args, **kwargs))

    twin.__name__ = twin.__qualname__ = verb.__name__.removesuffix("_sync")
    return twin
