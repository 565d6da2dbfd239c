"""`discover` and `scan`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from time import perf_counter
from typing import Any

from attrs import asdict

from dyeline.errors import unknown
from dyeline.flows.analysis import possible_flows
from dyeline.flows.flow import MAX_FLOWS, Flow, Severity
from dyeline.flows.layout import Layout
from dyeline.running.experiment import Experiment, open_experiment
from dyeline.running.loops import for_each
from dyeline.running.settings import SettingsSource, load_settings
from dyeline.scanning.plan import Plan
from dyeline.scanning.report import Discovery, Scan
from dyeline.scanning.search import next_plans
from dyeline.scanning.summary import exit_code, judged_flows, scan_gaps
from dyeline.scanning.trials import Trials
from dyeline.scanning.verdicts import Verdicts
from dyeline.store.history import History
from dyeline.store.store import Store, StorePath, redacted
from dyeline.topology import Gap
from dyeline.trace import Trace
from dyeline.values import plain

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
    model: str = "worst-case",
    live: Sequence[str] = (),
    allow_side_effects: bool = False,
    allow_hosts: Sequence[str] = (),
    fail_on: Severity | None = None,
    timeout: float | None = None,
    concurrency: int | None = None,
    framework: str | None = None,
    plugins: Sequence[str] = (),
    settings: SettingsSource = None,
    store: StorePath = None,
    whole_process: bool = False,
    progress: Progress = lambda _done, _known: None,
) -> Scan:
    """Find out, for every source and sink, whether the one can drive the other."""
    began = perf_counter()
    if model != "worst-case":
        raise unknown("model", model, ["worst-case"])
    chosen = load_settings(settings).updated(
        task=task,
        input=input,
        live=live,
        allow_hosts=allow_hosts,
        fail_on=fail_on,
        timeout=timeout,
        concurrency=concurrency,
        framework=framework,
        plugins=plugins,
    )
    kept = Store(store)
    kept.check()
    unsaved: list[Trace] = []
    async with open_experiment(
        target, chosen, side_effects=allow_side_effects, whole_process=whole_process
    ) as experiment:
        trials = Trials(experiment, History.of(experiment.target.address, kept), unsaved.append)
        try:
            await _survey(experiment, trials)
            verdicts = await _search(experiment, trials, progress)
            flows = sorted(judged_flows(verdicts, chosen), key=lambda flow: flow.rank)
        except BaseException:
            kept.save(unsaved)
            raise
    cited = {run for flow in flows[:MAX_FLOWS] for run in flow.runs} | {unsaved[0].id}
    kept.save(trace for trace in unsaved if trace.id in cited or trace.status == "timeout")
    gaps = scan_gaps(trials.layout, trials.findings)
    mapped = _discovery(experiment, trials.layout, gaps, flows, len(flows))
    options = {
        "task": task,
        "input": plain(input),
        "live": list(live),
        "allow_side_effects": allow_side_effects,
        "allow_hosts": list(allow_hosts),
        "framework": framework,
        "plugins": list(plugins),
    }
    report = Scan(
        **asdict(mapped, recurse=False),
        model=model,
        trials=sum(len(one.runs) for one in trials.findings.series.values() if one.plan.sources),
        model_calls=0,
        seconds=perf_counter() - began,
        fail_on=chosen.fail_on,
        address=experiment.target.address,
        options={name: value for name, value in options.items() if value},
        exit_code=exit_code(flows, mapped.gaps, chosen.fail_on),
    )
    return kept.save_report("scan", report)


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
        await for_each(plans, work, experiment.settings.concurrency)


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
