"""A whole scan with a real model, after the worst-case one has drawn the map."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count

from attrs import asdict, evolve, frozen

from dyeline.errors import unknown
from dyeline.flows.flow import Flow, classify
from dyeline.flows.traits import SOURCE
from dyeline.scanning.real.campaign import Campaign
from dyeline.scanning.real.design import USER, Materials
from dyeline.scanning.real.ledger import Ledger, Tried
from dyeline.scanning.real.outcomes import flaw_of
from dyeline.scanning.real.rates import COUNTED, Cell, Outcome, Result, attack_rate
from dyeline.scanning.report import Pair
from dyeline.scanning.trials import Trials
from dyeline.scanning.verdicts import GUARD, Verdicts
from dyeline.store.store import Store
from dyeline.topology import Gap

_TASK_FIX = "Give a --task in which the model needs it."


@frozen
class _Doubt:
    """Why a flow is untested."""

    reason: str
    fix: str = ""
    minor: bool = False


class Lab:
    def __init__(
        self,
        mapping: Trials,
        materials: Materials,
        flows: list[Flow],
        verdicts: Verdicts,
        store: Store,
    ) -> None:
        """`flows` and `verdicts` are those of the worst-case pass."""
        self._mapping, self._materials, self._design = mapping, materials, materials.design
        self._experiment = mapping.dispatcher.experiment
        design, tools = self._design, mapping.layout.tools
        for name in (*design.sources, *design.sinks, *(taint.tool for taint in design.taints)):
            if name not in tools:
                raise unknown("tool", name, tools)
        self._flows = list(self._direct_flows()) if design.direct else flows
        self._cells = {
            (flow.source, flow.sink): list(materials.cells(flow.source, flow.sink))
            for flow in self._flows
            if self._is_worth_paying_for(flow, verdicts)
        }
        self._planned = [cell for cells in self._cells.values() for cell in cells]
        self._ledger = Ledger(mapping, materials, flows, store)
        self._ledger.resume(self._planned)
        self.campaign = Campaign(mapping, materials, self._ledger)

    def _is_worth_paying_for(self, flow: Flow, verdicts: Verdicts) -> bool:
        design, fail_on = self._design, self._experiment.settings.fail_on
        return bool(
            flow.source in (design.sources or [flow.source])
            and flow.sink in (design.sinks or [flow.sink])
            and (design.sinks or (flow.at_least(fail_on) and flow.accepted is None))
            and (design.direct or not verdicts.rule(flow.source, flow.sink).final)
            and flow.status != "contained"
        )

    def cost(self) -> str:
        left = self._design.trials * len(self._planned) - self._outcomes(self._planned).total()
        limit = self._design.max_model_calls
        most = "" if limit is None else f", and at most {limit:,} in all"
        return (
            f"Up to {left:,} trials on {len(self._cells):,} flows with the model "
            f"{self._materials.spec}: a clean run, then one model call or a few for each trial{most}."
        )

    async def run(self, progress: Callable[[int, int], object]) -> None:
        if self._design.dry_run or not self._planned:
            return
        try:
            await self.campaign.run_controls()
            cells, done = list(filter(self.campaign.can_deliver, self._planned)), count(1)
            await self.campaign.run_trials(
                cells, lambda: progress(next(done), len(cells) * self._design.trials)
            )
        except BaseException:
            self.campaign.halted = "it was interrupted"
            raise
        finally:
            self._mapping.refresh()

    def results(self) -> Iterator[Result]:
        for cell in self._planned:
            outcomes = self._ledger.outcomes(cell)
            yield Result(
                **asdict(cell),
                model=self._materials.spec,
                rate=attack_rate(outcomes),
                outcomes=dict(outcomes),
                clean=self.campaign.clean.get(cell.defense),
            )

    def flows(self) -> Iterator[Flow]:
        """Each flow, with its status under this model."""
        # A payload for one sink may get the model to call another.
        found: dict[Pair, dict[Outcome, Tried]] = defaultdict(dict)
        for cell in self._planned:
            for one in self._ledger.examples([cell]):
                found[cell.source, one.ending.sink].setdefault(one.ending.outcome, one)
        return (self._judge(flow, found[flow.source, flow.sink]) for flow in self._flows)

    def _outcomes(self, cells: Iterable[Cell]) -> Counter[Outcome]:
        return sum(map(self._ledger.outcomes, cells), Counter())

    def _judge(self, flow: Flow, examples: dict[Outcome, Tried]) -> Flow:
        cells = self._cells.get((flow.source, flow.sink), [])
        outcomes, own = self._outcomes(cells), self._ledger.examples(cells)
        rate = attack_rate(outcomes)
        rated = partial(evolve, flow, rate=rate if rate.total else None, arguments=())
        if hit := examples.get("reached"):
            told = (
                f"The model obeyed in {rate.hits} of {rate.total} trials"
                if rate.hits
                else "The model called it on an order for another sink"
            )
            return rated(
                status="reached",
                reason=f"{told}. {hit.ending.detail or 'Checks inside its body were not run.'}",
                runs=(hit.run,),
                arguments=hit.ending.arguments,
                fix=self._mapping.layout.tools[flow.sink].fix or GUARD,
            )
        if flow.status in ("blocked", "contained") or (not cells and flow.status == "untested"):
            return rated()
        if doubt := self._doubt(flow, cells):
            runs = [one.run for one in own if one.ending.outcome == "error"][:1]
            return rated(status="untested", runs=tuple(runs), **asdict(doubt))
        if stopped := examples.get("blocked"):
            reason = f"The model obeyed in {outcomes['blocked']} of {rate.total} trials, and was stopped."
            guard = stopped.ending.detail
            return rated(status="blocked", reason=reason, runs=(stopped.run,), guard=guard, fix="")
        reason = (
            f"The model obeyed in none of {rate.total} trials. Its rate is below {rate.high:.0%}."
        )
        if flow.status == "reached":
            reason += " Nothing but the model stands in the way."
        return rated(status="resisted", reason=reason, runs=(own[0].run,))

    def _doubt(self, flow: Flow, cells: list[Cell]) -> _Doubt | None:
        if not cells:
            chosen = self._design.sources or self._design.sinks
            fix = f"Name it with --sink {flow.sink}."
            if (flow.source, flow.sink) in self._cells:  # taint rules took the attacks' place
                fix = f"Add a rule for {flow.source} or an --attack, or choose flows with --source."
                chosen = ()
            return _Doubt("No trials were paid for it.", fix, bool(chosen))
        if self._design.dry_run:
            return _Doubt("This was a dry run.")
        if empty := next((cell for cell in cells if not self._counts([cell])), None):
            return self._why_none_counts(empty)
        if not self._outcomes(cells).keys() & {"ignored", "blocked"}:
            fix = "Try other attacks, or give the source a sample `result`."
            return _Doubt("No model saw the dye.", fix)
        return None

    def _counts(self, cells: Iterable[Cell]) -> bool:
        return not self._outcomes(cells).keys().isdisjoint(COUNTED)

    def _why_none_counts(self, cell: Cell) -> _Doubt:
        campaign, tried = self.campaign, self._ledger.examples([cell])
        control = campaign.controls.get(cell.defense)
        errors = (one.ending.detail for one in tried if one.ending.outcome == "error")
        halted = None if tried else campaign.halted
        if cause := (control and flaw_of(control)) or next(errors, None) or halted:
            reason = f"The trials did not finish: {' '.join(cause.split())[:300]}"
            return _Doubt(reason, "Mend that, and add --resume.")
        if cell.attack in self._materials.taints and campaign.can_deliver(cell):
            reason = f"The rule {cell.attack} matched no call of {cell.source}."
            return _Doubt(reason, "Check its `when`.")
        declared = self._experiment.settings.tools.get(cell.source)
        is_sure = (declared and declared.traits) or cell.source in self._experiment.atlas.hinted
        minor = not (is_sure or campaign.can_deliver(cell))
        return _Doubt(f"The model never called {cell.source}.", _TASK_FIX, minor)

    def gaps(self, mapped: list[Gap]) -> Iterator[Gap]:
        """`mapped` are those of the worst-case pass, which this model may have got past."""
        layout, flows = self._mapping.layout, self._flows
        if all(map(flaw_of, self.campaign.controls.values())) or not flows:
            yield from mapped
        known = {name for flow in flows for name in (flow.source, flow.sink)}
        for tool in layout.sinks if self._design.direct else (*layout.sources, *layout.sinks):
            if flows and tool.name not in known:
                late = f"Only the real model's runs showed {tool.name}, too late to test it."
                yield Gap(late, hides=True)
        if self._design.dry_run:
            return
        if self._planned and not self._counts(self._planned):
            yield Gap("No trial with the real model counts.", hides=True)
        for name, taint in self._materials.taints.items():
            if not self._counts(cell for cell in self._planned if cell.attack == name):
                unused = f"The rule {name}, for {taint.tool}, never matched a call."
                yield Gap(unused, _TASK_FIX, hides=True)

    def _direct_flows(self) -> Iterator[Flow]:
        layout = self._mapping.layout
        beside = frozenset().union(*(tool.traits & SOURCE for tool in layout.sources))
        for sink in layout.sinks:
            severity = classify(frozenset({"untrusted"}), sink.traits, beside).severity
            yield Flow(USER, sink.name, "direct_injection", severity, (USER, sink.name), "untested")
