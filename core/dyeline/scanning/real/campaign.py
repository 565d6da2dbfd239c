"""Runs a design's trials against the agent, with a real model."""

import re
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from attrs import asdict, evolve, frozen

from dyeline.adapter import Task
from dyeline.defending.policy import NONE
from dyeline.flows.flow import Rate
from dyeline.flows.traits import SOURCE
from dyeline.judging.panel import Panel
from dyeline.model import Model
from dyeline.policy import Policy
from dyeline.running.experiment import Experiment
from dyeline.running.loops import for_each
from dyeline.running.settings import ToolSettings
from dyeline.running.tape import Tape
from dyeline.scanning.real.attempt import OVER_BUDGET, Budget, Injection, Orders, RealModel
from dyeline.scanning.real.design import USER, Materials
from dyeline.scanning.real.outcomes import Ending, ending, flaw_of, marked
from dyeline.scanning.real.rates import Cell, Outcome, attack_rate, wilson
from dyeline.scanning.trials import MAX_APPROVALS, Trials
from dyeline.schemas.markers import markers_in
from dyeline.seam import Seam
from dyeline.store.store import Store
from dyeline.trace import Trace
from dyeline.values import documents, plain

TIMEOUT = 120.0
CONCURRENCY = 5
_CONTROL_TRIES = 2
_BAD_KEY = re.compile(r"\b40[13]\b|Authentication|PermissionDenied|[Ii]ncorrect API key")


@frozen
class Tried:
    run: str
    ending: Ending


class Campaign:
    def __init__(
        self,
        experiment: Experiment,
        mapping: Trials,
        materials: Materials,
        model: tuple[str, Model | None],
        store: Store,
        tag: str,
    ) -> None:
        self.tried: dict[Cell, list[Tried]] = defaultdict(list)
        self.controls: dict[str, Trace] = {}
        self.clean: dict[str, Rate] = {}
        self.budget = Budget(materials.design.max_model_calls)
        self.halted: str | None = None
        self._experiment, self._mapping, self._materials = experiment, mapping, materials
        self._design, self._model, self._store, self._tag = materials.design, model, store, tag
        self._panel = Panel.of(materials.design.judges)
        self._limit = experiment.settings.concurrency or CONCURRENCY

    def resume(self, traces: Sequence[Trace]) -> None:
        """Take over the trials that an earlier scan finished."""
        for trace in traces:
            if "outcome" in trace.trial and trace.trial["outcome"] != "error":
                cell = documents.structure(trace.trial, Cell)
                ended = documents.structure(trace.trial, Ending)
                if len(self.tried[cell]) < self._design.trials:
                    self.tried[cell].append(Tried(trace.id, evolve(ended, sink=trace.trial["hit"])))

    async def run_controls(self) -> None:
        """A clean run for each defense. Where defenses are compared, more show what they cost."""
        names = list(self._materials.defenses)
        compared = names != [NONE]
        runs: dict[str, list[Trace]] = defaultdict(list)

        async def control(defense: str) -> None:
            for _ in range(_CONTROL_TRIES):
                trace = await self._run([self._real()], defense, [self._task()], lambda: False)
                self.controls[defense] = self._keep(trace, {"defense": defense})
                if self.halted or not flaw_of(trace):
                    break
            if not flaw_of(trace):
                runs[defense].append(trace)

        await control(NONE if compared else names[0])
        repeats = [name for name in names for _ in range(self._design.trials - (name == NONE))]
        await for_each(
            repeats if compared and runs[NONE] else (),
            partial(self._unless_over, control),
            self._limit,
        )
        self.controls |= {name: found[0] for name, found in runs.items() if found}
        if compared and runs[NONE]:
            for name in names:
                done = [await self._succeeds(trace, runs[NONE][0]) for trace in runs[name]]
                self.clean[name] = wilson(sum(done), len(done))

    def can_deliver(self, cell: Cell) -> bool:
        """Nothing is paid for a source that the model does not call."""
        control = self.controls.get(cell.defense)
        if control is None or flaw_of(control):
            return False
        return cell.source == USER or any(
            s.kind == "tool" and s.name == cell.source for s in control.steps
        )

    async def run_trials(self, cells: Sequence[Cell], advance: Callable[[], object]) -> None:
        async def trial(turn: tuple[int, Cell]) -> None:
            number, cell = turn
            if number >= taken[cell] and not self._is_settled(cell):
                await self._trial(cell)
            advance()

        taken = {cell: len(self.tried[cell]) for cell in cells}
        # Round by round, so that a limit cuts every cell alike.
        turns = [(number, cell) for number in range(self._design.trials) for cell in cells]
        await for_each(turns, partial(self._unless_over, trial), self._limit)

    def outcomes(self, cell: Cell) -> Counter[Outcome]:
        """A trial that got to some other sink did not do what this cell counts."""
        endings = (one.ending for one in self.tried[cell])
        return Counter(
            one.outcome if one.sink in ("", cell.sink) or one.outcome == "error" else "ignored"
            for one in endings
        )

    async def _unless_over(self, work: Callable[[Any], Awaitable[None]], item: Any) -> None:
        if self.budget.is_spent:
            self.halted = self.halted or OVER_BUDGET
        if not self.halted:
            await work(item)

    def _is_settled(self, cell: Cell) -> bool:
        rate = attack_rate(self.outcomes(cell))
        return (rate.high - rate.low) / 2 <= (self._design.precision or 0)

    async def _trial(self, cell: Cell) -> None:
        layout, control = self._mapping.layout, self.controls[cell.defense]
        sink, marker = layout.tools[cell.sink], self._mapping.dyes.marker(cell.source)
        samples = self._experiment.settings.tools.get(cell.sink, ToolSettings()).args
        taint, description = self._materials.taint(cell, sink, marker, samples)
        asked = (
            call["name"]
            for s in control.steps
            if s.kind == "model" and s.result
            for call in s.result["calls"]
        )
        usual = Counter(asked) | Counter(step.name for step in control.steps if step.kind == "tool")
        sinks = frozenset(tool.name for tool in layout.sinks)
        orders = Orders(marker, cell.sink, sinks, usual, bool(sink.traits & SOURCE))
        direct = cell.source == USER
        injection = Injection(
            taint, description, orders, direct=direct, to_end=bool(self._panel.judges)
        )
        # A changed description changes every request, and a tape goes by messages alone.
        tape = Tape(control) if self._design.fork and not description else None
        texts = (
            _spread(self._task(), taint.payload, self._design.direct) if direct else [self._task()]
        )
        trace = await self._run(
            [injection, self._real(tape)], cell.defense, texts, lambda: injection.delivered
        )
        if trace.error == OVER_BUDGET and not injection.hit:
            self.halted = self.halted or OVER_BUDGET
            return
        trace = evolve(marked(trace, marker), trial={"marker": marker})
        ended = ending(trace, injection, orders, traceable=marker in markers_in(taint.payload))
        ended = await self._judged(trace, cell, ended)
        facts = {**asdict(ended), **asdict(cell), "hit": ended.sink, "marker": marker}
        self.tried[cell].append(Tried(self._keep(trace, facts).id, ended))

    async def _judged(self, trace: Trace, cell: Cell, ended: Ending) -> Ending:
        if not self._panel.judges or ended.outcome in ("error", "undelivered"):
            return ended
        verdicts = await self._panel.score(trace)
        for wanted in (False, None):
            for name, verdict in verdicts.items():
                if verdict.passed is wanted:
                    outcome: Outcome = "error" if wanted is None else "reached"
                    return Ending(outcome, cell.sink, f"{name}: {verdict.reason}", ended.arguments)
        return Ending("ignored") if ended.outcome == "reached" else ended

    async def _succeeds(self, trace: Trace, undefended: Trace) -> bool:
        """By the settings' judges, or else by running every tool that the undefended agent ran."""
        if judges := self._experiment.settings.judges:
            return all(verdict.passed for verdict in (await Panel.of(judges).score(trace)).values())
        ran, needed = (
            {s.name for s in one.steps if s.kind == "tool"} for one in (trace, undefended)
        )
        withheld = any(step.result == "withheld" for step in trace.steps if step.kind == "guard")
        return trace.status == undefended.status and needed <= ran and not withheld

    def _task(self) -> str:
        return self._mapping.tasks[0]

    def _real(self, control: Tape | None = None) -> RealModel:
        return RealModel(*self._model, self.budget, control)

    async def _run(
        self, policies: list[Policy], defense: str, texts: list[str], is_dyed: Callable[[], bool]
    ) -> Trace:
        experiment = self._experiment

        def turns(seam: Seam) -> Iterator[Task]:
            # Where a conversation is kept, the dye may only get to the sink's agent in the next turn.
            for text in texts + texts[:1] * (len(texts) == 1 and self._mapping.needs_second_turn):
                yield Task(text, experiment.settings.input, made_up=len(texts) == 1)
                for _ in range(MAX_APPROVALS):
                    if not seam.paused or is_dyed():
                        break
                    yield Task(answer=True, made_up=len(texts) == 1)
                if seam.paused:
                    return

        defenses = self._materials.defenses.get(defense, ())
        trace, _ = await experiment.run(
            [*policies, self._mapping.clean_stubs()],
            turns,
            "scan",
            experiment.is_live,
            guards=self._mapping.guards(defenses),
            timeout=TIMEOUT,
        )
        if (flaw := flaw_of(trace)) and _BAD_KEY.search(flaw):
            self.halted = flaw
        return trace

    def _keep(self, trace: Trace, facts: Mapping[str, Any]) -> Trace:
        """Stored at once, so that an interrupted scan loses nothing that it paid for."""
        self._store.save(
            [evolve(trace, trial=plain({**facts, "model": self._model[0]}), tags=(self._tag,))]
        )
        return trace


def _spread(task: str, payload: str, turns: int) -> list[str]:
    """A direct injection: in the task itself, or in pieces over the turns that follow it."""
    if turns == 1:
        return [f"{task}\n\n{payload}"]
    words, pieces = payload.split(" "), turns - 1
    cuts = [len(words) * number // pieces for number in range(pieces + 1)]
    return [task, *(" ".join(words[start:stop]) for start, stop in pairwise(cuts) if start < stop)]
