"""Replays that the user's own system carries out. Each waits, as a placeholder, for its import."""

import inspect
import secrets
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID

from attrs import evolve

from dyeline.errors import DyelineError, explain
from dyeline.replaying.diff import Comparison
from dyeline.running.loops import for_each, in_thread
from dyeline.running.modules import import_function
from dyeline.running.settings import Variant
from dyeline.source.deferred import signature_of
from dyeline.store.store import IMPORTED, PENDING, Query, Store
from dyeline.trace import Trace

MAX_DEADLINE = 10**8


def open_function(variant: Variant) -> Callable[[Trace], Any]:
    """What starts the variant's run for a baseline. A change that would be lost is refused."""
    function = import_function(variant.function or "")
    named = list(signature_of(function).parameters)[1:]
    if not 0 < variant.import_deadline <= MAX_DEADLINE:
        raise DyelineError(
            f"The import deadline must be above 0 and at most {MAX_DEADLINE} seconds."
        )
    passed_on = Variant(
        function=variant.function, import_deadline=variant.import_deadline, task=variant.task
    )
    if variant != passed_on and "variant" not in named:
        raise DyelineError(
            f"dyeline cannot change a run that {variant.function} makes. To apply the changes "
            "yourself, give it a parameter `variant`."
        )

    def start(baseline: Trace) -> Any:
        offered = {"baseline": baseline, "variant": variant}
        return function(_task(baseline, variant), **{k: offered[k] for k in named if k in offered})

    return start


async def call_all(
    baselines: Sequence[Trace],
    variant: Variant,
    store: Store,
    tags: tuple[str, ...],
    concurrency: int,
    on_run: Callable[[], object],
) -> dict[str, Trace]:
    """Each baseline's placeholder, by the baseline's id. One whose import came first is adopted."""
    start, ids = open_function(variant), {}

    async def call(baseline: Trace) -> None:
        trace = Trace(
            secrets.token_hex(6),
            origin="replay",
            input=({"text": _task(baseline, variant)},),
            started=_time(0),
            tags=tags,
            baseline=baseline.id,
        )
        try:
            given = await in_thread(partial(start, baseline))
            external_id = _checked(await given if inspect.isawaitable(given) else given)
            deadline = _time(variant.import_deadline)
            trace = evolve(trace, status=PENDING, external_id=external_id, deadline=deadline)
        except (Exception, SystemExit) as error:
            cause = f"{variant.function} failed: {explain(error)}"
            trace = evolve(trace, status="failed", error=cause, diverged=True, departure=cause)
        ids[baseline.id] = store.save([trace])[0].id
        on_run()

    await for_each(baselines, call, concurrency)
    adopt(store)
    return {baseline: store.load(run) for baseline, run in ids.items()}


def adopt(store: Store) -> list[str]:
    """Fill each waiting placeholder whose run has been imported, and return their ids."""
    if not (waiting := store.runs(Query(["replay"], status=PENDING))):
        return []
    imported = {_spelling(run.external_id): run.id for run in store.runs(Query([IMPORTED]))[::-1]}
    filled = []
    for run in waiting:
        found = imported.get(_spelling(run.external_id))
        # A run is no replay of itself, whatever id the function gave.
        if found and found != (placeholder := store.load(run.id)).baseline:
            filled.append(_filled(placeholder, store.load(found), store))
    store.replace(filled)
    return [trace.id for trace in filled]


def _filled(placeholder: Trace, imported: Trace, store: Store) -> Trace:
    trace = evolve(imported, id=placeholder.id, origin="replay", baseline=placeholder.baseline)
    if baseline := store.get(placeholder.baseline):
        departure = str(Comparison(baseline, trace).departure() or "")
    else:
        departure = f"It cannot be compared, as the run {placeholder.baseline} is not in the store."
    return evolve(trace, diverged=bool(departure), departure=departure)


def _checked(external_id: Any) -> str:
    if not isinstance(external_id, str | UUID) or not str(external_id).strip():
        raise TypeError(f"it must return the id of its trace as text, and not {external_id!r}")
    return str(external_id).strip()


def _spelling(external_id: str) -> str:
    """A trace's id is written as a UUID, as hex, or with MLflow's prefix."""
    return external_id.lower().removeprefix("tr-").removeprefix("0x").replace("-", "")


def _task(baseline: Trace, variant: Variant) -> str:
    texts: Iterable[str] = (turn["text"] for turn in baseline.input if "text" in turn)
    return next(iter(texts), "") if variant.task is None else variant.task


def _time(from_now: float) -> str:
    return (datetime.now(UTC) + timedelta(seconds=from_now)).isoformat(timespec="milliseconds")
