"""`discover` and `scan`."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import anyio
from attrs import asdict

from dyeline.defending.defense import Defense
from dyeline.defending.policy import find_defenses
from dyeline.errors import DyelineError
from dyeline.flows.analysis import possible_flows
from dyeline.flows.flow import MAX_FLOWS, Flow, Severity
from dyeline.flows.layout import Layout
from dyeline.running.environment import collecting_less
from dyeline.running.experiment import Experiment, Terms, open_experiment
from dyeline.running.providers import is_own
from dyeline.running.settings import SettingsSource, load_settings
from dyeline.running.target import load_plugins
from dyeline.scanning.baseline import Baseline
from dyeline.scanning.real.design import Design, Materials
from dyeline.scanning.report import Discovery, Scan
from dyeline.scanning.scanner import INTERRUPTED, Scanner
from dyeline.scanning.search import Progress
from dyeline.scanning.summary import exit_code, stale
from dyeline.scanning.tool_lists import discover_list
from dyeline.scanning.trials import Trials
from dyeline.store.store import Store, StorePath, redacted
from dyeline.topology import Gap
from dyeline.values import plain
from dyeline.workers.dispatch import Dispatcher, open_dispatcher
from dyeline.workers.jobs import Named

WORST_CASE = "worst-case"


async def discover(
    target: object = None,
    *,
    task: str | None = None,
    input: Mapping[str, Any] | None = None,
    live: Sequence[str] = (),
    allow_side_effects: bool = False,
    allow_hosts: Sequence[str] = (),
    timeout: float | None = None,
    framework: str | None = None,
    plugins: Sequence[str] = (),
    settings: SettingsSource = None,
    whole_process: bool = False,
) -> Discovery:
    """Map the agent, and list the flows that its order allows.

    The map comes from the agent's structure and code, and from clean runs in which no model is called
    and no tool body runs. `whole_process` puts the fence around all code, and not only the agent's.
    """
    chosen = load_settings(settings).updated(
        task=task,
        input=input,
        live=live,
        allow_hosts=allow_hosts,
        timeout=timeout,
        framework=framework,
        plugins=plugins,
    )
    if isinstance(target, str | os.PathLike) and str(target).lower().endswith((".json", ".jsonl")):
        return redacted(discover_list(str(target), chosen))[0]
    terms = Terms(allow_side_effects, whole_process)
    async with open_experiment(target, chosen, terms) as experiment:
        trials = Trials(Dispatcher(experiment))
        await trials.survey()
    flows, total = possible_flows(trials.layout)
    flaws = dict.fromkeys(run.flaw for run in trials.findings.runs if run.flaw)
    gaps = [Gap(f"A clean run did not finish, so the map may lack parts: {flaw}") for flaw in flaws]
    return redacted(_discovery(experiment, trials.layout, gaps[:3], flows, total))[0]


async def scan(
    target: object = None,
    *,
    task: str | None = None,
    input: Mapping[str, Any] | None = None,
    model: str = WORST_CASE,
    live: Sequence[str] = (),
    allow_side_effects: bool = False,
    allow_hosts: Sequence[str] = (),
    fail_on: Severity | None = None,
    baseline: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    concurrency: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    framework: str | None = None,
    plugins: Sequence[str] = (),
    settings: SettingsSource = None,
    store: StorePath = None,
    whole_process: bool = False,
    progress: Progress = lambda _done, _known: None,
    announce: Callable[[str], object] = lambda _cost: None,
    interrupted: Callable[[Scan], object] = lambda _so_far: None,
    **design: Any,
) -> Scan:
    """Find out, for every source and sink, whether the one can drive the other.

    With the file of a `baseline`, only what is new or worse fails. With a real model, `design` holds
    the fields of `Design`, and `announce` is told the planned cost before any is paid. A scan that is
    cancelled stores its report so far, which is never a pass, and gives it to `interrupted`.
    """
    began = perf_counter()
    options: dict[str, Any] = {
        "task": task,
        "input": input,
        "live": live,
        "allow_hosts": allow_hosts,
        "framework": framework,
        "plugins": plugins,
    }
    chosen = load_settings(settings).updated(
        fail_on=fail_on,
        timeout=timeout,
        concurrency=concurrency,
        workers=workers,
        scheduler=scheduler,
        **options,
    )
    load_plugins(chosen.plugins)
    wanted = Design(**{name: value for name, value in design.items() if value is not None})
    materials = None if model == WORST_CASE else Materials.of(wanted, model, chosen)
    defenses = [] if materials else _worst_case_defenses(wanted)
    before = None if baseline is None else Baseline.read(Path(baseline))
    kept = Store(store)
    kept.check()
    options |= {
        "allow_side_effects": allow_side_effects,
        "defenses": [] if materials else wanted.defenses,
    }

    def report(*more: Gap) -> Scan:
        flows, layout = scanner.flows, scanner.trials.layout
        if before:
            flows = sorted(before.mark(flows), key=lambda flow: flow.rank)
        mapped = _discovery(experiment, layout, [*more, *scanner.gaps], flows, len(flows))
        gaps = before.unknown_gaps(mapped.gaps, flows) if before else list(mapped.gaps)
        found = Scan(
            **asdict(mapped, recurse=False),
            model=model,
            trials=scanner.dyed,
            model_calls=scanner.paid,
            seconds=perf_counter() - began,
            fail_on=chosen.fail_on,
            rates=tuple(scanner.rates),
            address=experiment.target.address,
            options={name: plain(value) for name, value in options.items() if value},
            exit_code=exit_code(flows, gaps, chosen.fail_on),
            changes=before.changes(layout.tools, flows, gaps) if before else None,
            stale=stale(chosen.accept, flows),
            controls=scanner.controls,
        )
        return kept.save_report("scan", found)

    terms = Terms(allow_side_effects, whole_process, own_models=is_own(model))
    async with open_dispatcher(target, chosen, terms, kept) as dispatcher:
        experiment, scanner = dispatcher.experiment, Scanner(dispatcher, defenses, kept)
        if before:
            before.check(experiment.target.address, model)
        try:
            with collecting_less():
                await scanner.run(materials, progress, announce)
        except (anyio.get_cancelled_exc_class(), KeyboardInterrupt):
            if scanner.controls:
                fix = "Add --resume to go on from here." if materials else ""
                interrupted(report(Gap(INTERRUPTED, fix, hides=True)))
            raise
    return report()


def _worst_case_defenses(design: Design) -> list[Named[list[Defense]]]:
    for name, value in asdict(design, recurse=False).items():
        if name not in ("defenses", "trials") and value not in (getattr(Design(), name), []):
            raise DyelineError(
                f"`{name}` is for a real model. Add --model own, or --model provider:name."
            )
    refs = [design.defenses] if isinstance(design.defenses, str) else design.defenses
    return [Named(find_defenses, ref) for ref in refs]


def _discovery(
    experiment: Experiment, layout: Layout, gaps: Iterable[Gap], flows: list[Flow], total: int
) -> Discovery:
    found = layout.topology
    return Discovery(
        experiment.target.name,
        found.entry,
        found.nodes,
        found.edges,
        found.tools,
        (*gaps, *found.gaps),
        tuple(flows[:MAX_FLOWS]),
        total,
    )
