"""`replay`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve

from dyeline.errors import DyelineError
from dyeline.registry import registry
from dyeline.replaying.function_runs import call_all
from dyeline.replaying.player import Player, model_specs, open_models
from dyeline.replaying.stand_in import StandIn
from dyeline.running.experiment import TIMEOUT, open_experiment
from dyeline.running.loops import for_each
from dyeline.running.modules import is_file, split
from dyeline.running.providers import is_own
from dyeline.running.settings import Settings, SettingsSource, Variant, load_settings
from dyeline.running.stored import RunRef, show_sync
from dyeline.running.target import load_plugins
from dyeline.source.ownership import is_installed
from dyeline.store.store import PENDING, Store, StorePath, names_of
from dyeline.trace import Trace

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
    played = await replay_all(
        [baseline],
        variant,
        chosen,
        kept,
        timeout,
        names_of(tags),
        whole_process,
        side_effects=allow_side_effects,
    )
    return played[baseline.id]


async def replay_all(
    baselines: Sequence[Trace],
    variant: Variant,
    settings: Settings,
    store: Store,
    timeout: float | None,
    tags: tuple[str, ...],
    whole_process: bool,
    on_run: Callable[[], object] = lambda: None,
    *,
    side_effects: bool = False,
) -> Mapping[str, Trace]:
    """Each baseline's stored replay, by the baseline's id."""
    store.check()
    load_plugins(settings.plugins)
    if variant.function:
        return await call_all(baselines, variant, store, tags, settings.concurrency or 1, on_run)
    models = open_models(variant, settings)
    if timeout is None:
        is_real = models or model_specs(variant) != {"recorded"}
        slowest = max(trace.seconds for trace in baselines)
        timeout = max(settings.timeout or TIMEOUT, 2 * slowest, PATIENCE * bool(is_real))
    settings = settings.updated(timeout=timeout)
    groups: dict[object, list[Trace]] = defaultdict(list)
    for trace in baselines:
        groups["" if variant.target is not None else _target_of(trace, variant, settings)].append(
            trace
        )
    played: dict[str, Trace] = {}
    for address, group in groups.items():
        async with open_experiment(
            address or variant.target,
            settings,
            side_effects=side_effects,
            whole_process=whole_process,
            own_models=any(map(is_own, model_specs(variant))),
        ) as experiment:
            player = Player(experiment, variant, models, store)
            player.check(list(baselines))

            async def play(baseline: Trace, player: Player = player) -> None:
                (played[baseline.id],) = store.save(
                    [evolve(await player.play(baseline), tags=tags)]
                )
                on_run()

            await for_each(group, play, settings.concurrency or 1)
    return played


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
