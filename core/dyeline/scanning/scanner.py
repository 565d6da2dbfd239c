"""The stages of one scan, and what they have come to so far."""

from collections.abc import Callable, Iterable, Sequence

from attrs import evolve

from dyeline.defending.defense import Defense
from dyeline.flows.flow import MAX_FLOWS, Flow
from dyeline.scanning.real.design import Materials
from dyeline.scanning.real.lab import Lab
from dyeline.scanning.real.rates import Result
from dyeline.scanning.search import Progress, search, verdicts_of
from dyeline.scanning.summary import judged_flows, scan_gaps
from dyeline.scanning.trials import Trials
from dyeline.store.store import Store
from dyeline.topology import Gap
from dyeline.workers.dispatch import Dispatcher
from dyeline.workers.jobs import Named

INTERRUPTED = "The scan was interrupted."


class Scanner:
    def __init__(
        self, dispatcher: Dispatcher, defenses: Sequence[Named[list[Defense]]], store: Store
    ) -> None:
        self.trials, self._store = Trials(dispatcher, defenses), store
        self.flows: list[Flow] = []
        """Worst first."""
        self.gaps: list[Gap] = []
        self.rates: list[Result] = []
        self.controls: dict[str, str] = {}
        self.dyed = self.paid = 0

    async def run(
        self, materials: Materials | None, progress: Progress, announce: Callable[[str], object]
    ) -> None:
        """If it is cut short, the attributes still hold what is known."""
        try:
            await self.trials.survey()
            await search(self.trials, progress)
        except BaseException:
            if self.trials.traces:
                self._sum_up(complete=False)
            raise
        self._sum_up(complete=True)
        if materials:
            lab = Lab(self.trials, materials, self.flows, verdicts_of(self.trials), self._store)
            announce(lab.cost())
            try:
                await lab.run(progress)
            finally:
                self._take_over(lab)
        self.gaps += self.trials.dispatcher.gaps()

    def _sum_up(self, *, complete: bool) -> None:
        trials, findings = self.trials, self.trials.findings
        flows: Iterable[Flow] = judged_flows(
            verdicts_of(trials), trials.dispatcher.experiment.settings
        )
        self.flows = sorted(flows if complete else map(_unproved, flows), key=lambda one: one.rank)
        self.gaps = list(scan_gaps(trials.layout, findings))
        self.dyed = sum(len(one.runs) for one in findings.series.values() if one.plan.sources)
        self.controls[""] = trials.traces[0].id
        cited = {run for flow in self.flows[:MAX_FLOWS] for run in flow.runs} | {self.controls[""]}
        self._store.save(one for one in trials.traces if one.id in cited or one.status == "timeout")

    def _take_over(self, lab: Lab) -> None:
        self.flows = sorted(lab.flows(), key=lambda one: one.rank)
        self.gaps, self.rates = list(lab.gaps(self.gaps)), list(lab.results())
        self.controls |= {defense: run.id for defense, run in lab.campaign.controls.items()}
        self.dyed = sum(sum(one.outcomes.values()) for one in self.rates)
        self.paid = lab.campaign.budget.spent


def _unproved(flow: Flow) -> Flow:
    """A later stage might have got past what held so far."""
    if flow.status == "reached":
        return flow
    return evolve(flow, status="untested", reason=INTERRUPTED, fix="", guard="", runs=())
