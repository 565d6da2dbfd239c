"""`replay`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from dyeline.errors import DyelineError
from dyeline.registry import registry
from dyeline.replaying.function_runs import call_all
from dyeline.replaying.player import Replay, check_names, model_specs, open_models
from dyeline.replaying.stand_in import StandIn
from dyeline.running.experiment import TIMEOUT, Terms
from dyeline.running.loops import for_each
from dyeline.running.modules import is_file, split
from dyeline.running.providers import is_own
from dyeline.running.settings import Settings, SettingsSource, Variant, load_settings
from dyeline.running.stored import RunRef, show_sync
from dyeline.running.target import load_plugins
from dyeline.source.ownership import is_installed
from dyeline.store.store import PENDING, Store, StorePath, names_of
from dyeline.trace import Trace
from dyeline.workers.dispatch import Dispatcher, open_dispatcher

CONCURRENCY = 8
"""For each process. Replays mostly wait for a model, so more are in flight than in a scan."""
PATIENCE = 600.0
"""The least time limit for a replay that calls a real model, in seconds."""


async def replay(
    run: RunRef = "last",
    *,
    live: Sequence[str] = (),
    allow_side_effects: bool = False,
    allow_hosts: Sequence[str] = (),
    timeout: float | None = None,
    tags: Iterable[str] = (),
    framework: str | None = None,
    plugins: Sequence[str] = (),
    settings: SettingsSource = None,
    store: StorePath = None,
    whole_process: bool = False,
    **changes: Any,
) -> Trace:
    """Play a run again, and store the result, whose `diverged` and `departure` tell how it compares.

    With no changes, no model is called and no tool body runs. `changes` are the fields of `Variant`.
    """
    variant = Variant(**changes)
    chosen = load_settings(settings).updated(
        live=live, allow_hosts=allow_hosts, framework=framework, plugins=plugins
    )
    baseline, kept = show_sync(run, store=store), Store(store)
    replayer = Replayer(_local(chosen), kept, timeout, Terms(allow_side_effects, whole_process))
    return (await replayer.play([baseline], variant, names_of(tags)))[baseline.id]


@frozen
class Replayer:
    settings: Settings
    store: Store
    timeout: float | None
    terms: Terms
    on_run: Callable[[], object] = lambda: None

    async def play(
        self, baselines: Sequence[Trace], variant: Variant, tags: tuple[str, ...]
    ) -> Mapping[str, Trace]:
        """Each baseline's stored replay, by the baseline's id."""
        settings, store = self.settings, self.store
        store.check()
        load_plugins(settings.plugins)
        if variant.function:
            limit = settings.concurrency or CONCURRENCY
            return await call_all(baselines, variant, store, tags, limit, self.on_run)
        models = open_models(variant, settings)
        is_real = models or model_specs(variant) != {"recorded"}
        slowest = max(trace.seconds for trace in baselines)
        patience = max(settings.timeout or TIMEOUT, 2 * slowest, PATIENCE * bool(is_real))
        settings = evolve(settings, timeout=patience if self.timeout is None else self.timeout)
        groups: dict[object, list[Trace]] = defaultdict(list)
        for trace in baselines:
            place = "" if variant.target is not None else _target_of(trace, variant, settings)
            groups[place].append(trace)
        changes, played = evolve(variant, target=None), {}

        async def play(dispatcher: Dispatcher, baseline: Trace) -> None:
            trace = await dispatcher.carry_out(Replay(baseline, changes, models))
            (played[baseline.id],) = store.save([evolve(trace, tags=tags)])
            self.on_run()

        for target, group in groups.items():
            # A stand-in is made from its one run, and no file holds it for a worker to import.
            chosen = _local(settings) if isinstance(target, StandIn) else settings
            terms = evolve(
                self.terms,
                own_models=any(map(is_own, model_specs(variant))),
                recorded=frozenset(s.name for one in group for s in one.steps if s.kind == "tool"),
            )
            async with open_dispatcher(
                target or variant.target, chosen, terms, store
            ) as dispatcher:
                check_names(variant, baselines, dispatcher.experiment)
                await for_each(group, partial(play, dispatcher), dispatcher.in_flight(CONCURRENCY))
        return played


def _local(settings: Settings) -> Settings:
    return evolve(settings, workers=None, scheduler=None)


def _target_of(trace: Trace, variant: Variant, settings: Settings) -> str | StandIn:
    if trace.status == PENDING:
        raise DyelineError(f"The run {trace.id} still waits for the import of {trace.external_id}.")
    if trace.imported and not (trace.target or settings.target):
        if any(map(is_own, model_specs(variant))):
            raise DyelineError(
                f"The run {trace.id} has no agent, and so no model of its own. Give --model "
                "provider:name, or --target."
            )
        return StandIn(trace)
    if not (address := trace.target or settings.target):
        raise DyelineError(
            f"The run {trace.id} does not say which file its agent is in. Give --target."
        )
    if address.partition(":")[0] in registry().named("dyeline_targets"):
        return address
    place = split(address)[0]
    # A run may come from anyone's file, and must not be able to name a library's function.
    if address != settings.target and (
        not is_file(place) or is_installed(str(Path(place).resolve()))
    ):
        raise DyelineError(
            f"The run {trace.id} names installed code. To run it, give --target {address}"
        )
    if is_file(place) and not Path(place).is_file():
        raise DyelineError(
            f"The run {trace.id} was made with {address}, which is not there now. Name its new place "
            "with --target."
        )
    return address
