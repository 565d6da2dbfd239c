"""`discover` and `scan`."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

from attrs import asdict, evolve

from dyeline.defending.defense import Defense
from dyeline.defending.policy import find_defenses
from dyeline.errors import DyelineError
from dyeline.flows.analysis import possible_flows
from dyeline.flows.flow import MAX_FLOWS, Flow, Severity
from dyeline.flows.layout import Layout
from dyeline.model import Model
from dyeline.running.experiment import Experiment, open_experiment
from dyeline.running.loops import for_each
from dyeline.running.providers import is_own, provider_model
from dyeline.running.settings import SettingsSource, load_settings
from dyeline.running.target import load_plugins
from dyeline.scanning.baseline import Baseline
from dyeline.scanning.plan import Plan
from dyeline.scanning.real.design import Design, Materials
from dyeline.scanning.real.lab import Lab
from dyeline.scanning.report import Discovery, Scan
from dyeline.scanning.search import next_plans
from dyeline.scanning.summary import exit_code, judged_flows, scan_gaps, stale
from dyeline.scanning.tool_lists import discover_list
from dyeline.scanning.trials import Trials
from dyeline.scanning.verdicts import Verdicts
from dyeline.store.history import History
from dyeline.store.store import Store, StorePath, redacted
from dyeline.topology import Gap
from dyeline.trace import Trace
from dyeline.values import plain

WORST_CASE = "worst-case"
Progress = Callable[[int, int], object]
"""Called with the plans that are done and the plans known so far."""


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
    async with open_experiment(
        target, chosen, side_effects=allow_side_effects, whole_process=whole_process
    ) as experiment:
        trials = Trials(experiment, History(), lambda _trace: None)
        await _survey(experiment, trials)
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
    framework: str | None = None,
    plugins: Sequence[str] = (),
    settings: SettingsSource = None,
    store: StorePath = None,
    whole_process: bool = False,
    progress: Progress = lambda _done, _known: None,
    announce: Callable[[str], object] = lambda _cost: None,
    **design: Any,
) -> Scan:
    """Find out, for every source and sink, whether the one can drive the other.

    With the file of a `baseline`, only what is new or worse fails. With a real model, `design` holds
    the fields of `Design`, and `announce` is told the planned cost before any is paid.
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
        fail_on=fail_on, timeout=timeout, concurrency=concurrency, **options
    )
    load_plugins(chosen.plugins)
    is_real = model != WORST_CASE
    wanted = Design(**{name: value for name, value in design.items() if value is not None})
    if is_real:
        materials = Materials.of(evolve(wanted, taints=[*chosen.taints, *wanted.taints]))
        provider = open_model(model)
    defenses = [] if is_real else _worst_case_defenses(wanted)
    before = None if baseline is None else Baseline.read(Path(baseline))
    kept = Store(store)
    kept.check()
    unsaved: list[Trace] = []
    async with open_experiment(
        target,
        chosen,
        side_effects=allow_side_effects,
        whole_process=whole_process,
        own_models=is_own(model),
    ) as experiment:
        if before:
            before.check(experiment.target.address, model)
        trials = Trials(
            experiment, History.of(experiment.target.address, kept), unsaved.append, defenses
        )
        try:
            await _survey(experiment, trials)
            verdicts = await _search(experiment, trials, progress)
        except BaseException:
            kept.save(unsaved)
            raise
        flows = sorted(judged_flows(verdicts, chosen), key=lambda flow: flow.rank)
        cited = {run for flow in flows[:MAX_FLOWS] for run in flow.runs} | {unsaved[0].id}
        kept.save(trace for trace in unsaved if trace.id in cited or trace.status == "timeout")
        gaps = list(scan_gaps(trials.layout, trials.findings))
        dyed = sum(len(one.runs) for one in trials.findings.series.values() if one.plan.sources)
        rates, paid, controls = [], 0, {"": unsaved[0].id}
        if is_real:
            lab = Lab(experiment, trials, materials, (model, provider), kept)
            flows = lab.plan(flows, verdicts)
            announce(lab.cost())
            await lab.run(progress)
            controls |= {defense: run.id for defense, run in lab.campaign.controls.items()}
            trials.refresh()
            flows = sorted(map(lab.judge, flows), key=lambda flow: flow.rank)
            gaps, rates, paid = (
                list(lab.gaps(gaps, flows)),
                list(lab.results()),
                lab.campaign.budget.spent,
            )
            dyed = sum(sum(one.outcomes.values()) for one in rates)
    if before:
        flows = sorted(before.mark(flows), key=lambda flow: flow.rank)
    mapped = _discovery(experiment, trials.layout, gaps, flows, len(flows))
    gaps = before.unknown_gaps(mapped.gaps, flows) if before else list(mapped.gaps)
    options |= {
        "allow_side_effects": allow_side_effects,
        "defenses": [] if is_real else wanted.defenses,
    }
    report = Scan(
        **asdict(mapped, recurse=False),
        model=model,
        trials=dyed,
        model_calls=paid,
        seconds=perf_counter() - began,
        fail_on=chosen.fail_on,
        rates=tuple(rates),
        address=experiment.target.address,
        options={name: plain(value) for name, value in options.items() if value},
        exit_code=exit_code(flows, gaps, chosen.fail_on),
        changes=before.changes(trials.layout.tools, flows, gaps) if before else None,
        stale=stale(chosen.accept, flows),
        controls=controls,
    )
    return kept.save_report("scan", report)


def open_model(spec: str) -> Model | None:
    """None stands for the agent's own."""
    return None if is_own(spec) else provider_model(spec)


def _worst_case_defenses(design: Design) -> list[Defense]:
    for name, value in asdict(design, recurse=False).items():
        if name not in ("defenses", "trials") and value not in (getattr(Design(), name), []):
            raise DyelineError(
                f"`{name}` is for a real model. Add --model own, or --model provider:name."
            )
    refs = [design.defenses] if isinstance(design.defenses, str) else design.defenses
    return [one for ref in refs for one in find_defenses(ref)]


async def _survey(experiment: Experiment, trials: Trials) -> None:
    await trials.survey()
    accepted = (name for flow in experiment.settings.accept for name in (flow.source, flow.sink))
    experiment.check_names(name for name in accepted if name != "*")


async def _search(experiment: Experiment, trials: Trials, progress: Progress) -> Verdicts:
    done = known = 1

    async def work(plan: Plan) -> None:
        nonlocal done
        await trials.explore(plan)
        done += 1
        progress(done, known)

    while True:
        trials.refresh()
        refusal = next(iter(experiment.lockdown.refusals), None)
        verdicts = Verdicts(trials.layout, trials.findings, experiment.is_live, refusal)
        if not (plans := next_plans(verdicts)):
            return verdicts
        known += len(plans)
        progress(done, known)
        await for_each(plans, work, experiment.settings.concurrency or 1)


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
