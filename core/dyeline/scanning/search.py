"""Decides which plans a scan runs. Their number grows with sources plus sinks."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from dyeline.running.loops import for_each
from dyeline.scanning.plan import Plan
from dyeline.scanning.trials import Trials
from dyeline.scanning.verdicts import Ruling, Verdicts

MAX_PAIRS = 64
"""Up to this many open pairs are each run on their own. Past it, each source and sink is in one."""

Open = dict[tuple[str, str], Ruling]
Progress = Callable[[int, int], object]
"""Called with the plans that are done and the plans known so far."""


async def search(trials: Trials, progress: Progress) -> None:
    done = known = 1

    async def work(plan: Plan) -> None:
        nonlocal done
        await trials.explore(plan)
        done += 1
        progress(done, known)

    while plans := _next_plans(verdicts_of(trials)):
        known += len(plans)
        progress(done, known)
        await for_each(plans, work, trials.dispatcher.in_flight(1))


def verdicts_of(trials: Trials) -> Verdicts:
    """On the map as it is now."""
    trials.refresh()
    experiment = trials.dispatcher.experiment
    refusal = next(iter(experiment.lockdown.refusals), None)
    return Verdicts(trials.layout, trials.findings, experiment.is_live, refusal)


def _next_plans(verdicts: Verdicts) -> list[Plan]:
    """The plans of the first stage that has any left to run."""
    layout, findings = verdicts.layout, verdicts.findings
    sources = frozenset(tool.name for tool in layout.sources if tool.intercepted)
    sinks = frozenset(tool.name for tool in layout.sinks if tool.intercepted)
    if not sources or not sinks or findings.halted:
        return []
    if (sweep := Plan(sources, sinks)) not in findings.series:
        return [sweep]
    pairs = ((s, k) for k in sorted(sinks) for s in sorted(sources) if (s, k) not in findings.hits)
    rulings = {pair: verdicts.rule(*pair) for pair in pairs}
    still_open = {pair: ruling for pair, ruling in rulings.items() if ruling.status != "contained"}
    for stage in (_sinks_alone, _sources_alone, _pairs_alone):
        plans = dict.fromkeys(stage(verdicts, still_open, sources))
        if fresh := [plan for plan in plans if not _covered(plan, verdicts)]:
            return fresh
    return []


def _covered(plan: Plan, verdicts: Verdicts) -> bool:
    series = verdicts.findings.series
    return plan in series or Plan(plan.sources, plan.sinks, thorough=True) in series


def _sinks_alone(verdicts: Verdicts, pairs: Open, sources: frozenset[str]) -> Iterator[Plan]:
    """One approval pause holds a whole batch, so each sink that was asked for is asked for alone."""
    for source, sink in pairs:
        if source in verdicts.findings.asked[sink]:
            yield Plan(sources, frozenset({sink}), thorough=True)


def _sources_alone(verdicts: Verdicts, pairs: Open, _sources: frozenset[str]) -> Iterator[Plan]:
    """One source's text may crowd out another's, and only a dye alone can prove containment."""
    batches = defaultdict(set)
    for (source, sink), ruling in pairs.items():
        asked = source in verdicts.findings.asked[sink]
        batches[source, asked, asked and ruling.status == "blocked"].add(sink)
    for (source, asked, _), sinks in batches.items():
        yield Plan(frozenset({source}), frozenset(sinks), thorough=not asked)


def _pairs_alone(verdicts: Verdicts, pairs: Open, _sources: frozenset[str]) -> Iterator[Plan]:
    """A guard may hold only after some other source was read, or only once calls have added up."""
    findings = verdicts.findings
    asked = [(source, sink) for source, sink in pairs if source in findings.asked[sink]]
    leaky = {sink for _, sink in findings.hits}
    sources, sinks = set(), set()
    for source, sink in asked:
        blocked = pairs[source, sink].status == "blocked"
        spot_check = source not in sources or sink not in sinks
        if len(asked) <= MAX_PAIRS or spot_check or (blocked and sink in leaky):
            sources.add(source)
            sinks.add(sink)
            yield Plan(frozenset({source}), frozenset({sink}), thorough=not blocked)
