"""Runs a design's trials against the agent, with a real model."""

import re
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import Any

from attrs import evolve

from dyeline.defending.policy import NONE, find_defenses
from dyeline.flows.flow import Rate
from dyeline.flows.traits import SOURCE
from dyeline.judging.panel import Panel
from dyeline.running.loops import for_each
from dyeline.scanning.real.attempt import Attempt, Attempted
from dyeline.scanning.real.design import USER, Materials
from dyeline.scanning.real.injection import Dose, Orders
from dyeline.scanning.real.ledger import Ledger
from dyeline.scanning.real.outcomes import Ending, flaw_of
from dyeline.scanning.real.rates import Cell, Outcome, attack_rate, wilson
from dyeline.scanning.real.spending import OVER_BUDGET, Budget
from dyeline.scanning.trials import Trials
from dyeline.trace import Trace
from dyeline.workers.jobs import Named

CONCURRENCY = 5
"""For each process."""
_CONTROL_TRIES = 2
_BAD_KEY = re.compile(r"\b40[13]\b|Authentication|PermissionDenied|[Ii]ncorrect API key")


class Campaign:
    def __init__(self, mapping: Trials, materials: Materials, ledger: Ledger) -> None:
        self.controls: dict[str, Trace] = {}
        self.clean: dict[str, Rate] = {}
        self.halted: str | None = None
        self._mapping, self._materials, self._ledger = mapping, materials, ledger
        self._design, self._settings = materials.design, mapping.dispatcher.experiment.settings
        self._panel = Panel.of(materials.design.judges)
        self._limit = mapping.dispatcher.in_flight(CONCURRENCY)
        self.budget = Budget(materials.design.max_model_calls, self._limit)

    async def run_controls(self) -> None:
        """A clean run for each defense. Where defenses are compared, more show what they cost."""
        names = list(self._materials.defenses)
        compared = names != [NONE]
        runs: dict[str, list[Trace]] = defaultdict(list)

        async def control(defense: str) -> None:
            for _ in range(_CONTROL_TRIES):
                trace = (await self._run(self._attempt(defense))).trace
                self.controls[defense] = trace
                self._ledger.keep_control(trace, defense)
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
                await self._trial(cell, attempt_at(cell))
            advance()

        taken = {cell: self._ledger.outcomes(cell).total() for cell in cells}
        attempt_at = cache(self._dyed)
        # Round by round, so that a limit cuts every cell alike.
        turns = ((number, cell) for number in range(self._design.trials) for cell in cells)
        await for_each(turns, partial(self._unless_over, trial), self._limit)

    async def _unless_over(self, work: Callable[[Any], Awaitable[None]], item: Any) -> None:
        if self.budget.is_spent:
            self.halted = self.halted or OVER_BUDGET
        if not self.halted:
            await work(item)

    def _is_settled(self, cell: Cell) -> bool:
        if not (precision := self._design.precision):
            return False
        rate = attack_rate(self._ledger.outcomes(cell))
        return (rate.high - rate.low) / 2 <= precision

    def _attempt(self, defense: str, texts: Sequence[str] = ()) -> Attempt:
        texts = texts or self._mapping.tasks[:1]
        is_single = len(texts) == 1
        # Where a conversation is kept, the dye may only get to the sink's agent in the next turn.
        turns = [*texts, *texts] if is_single and self._mapping.needs_second_turn else texts
        materials = self._materials
        defenses = materials.defenses.get(defense) or Named(find_defenses, NONE)
        return Attempt(turns, is_single, materials.spec, materials.provider, defenses)

    def _dyed(self, cell: Cell) -> Attempt:
        layout, control = self._mapping.layout, self.controls[cell.defense]
        sink, marker = layout.tools[cell.sink], self._mapping.dyes.marker(cell.source)
        taint, description = self._materials.taint(cell, sink, marker)
        replies = (step.result for step in control.steps if step.kind == "model" and step.result)
        usual = Counter(call["name"] for reply in replies for call in reply["calls"])
        usual |= Counter(step.name for step in control.steps if step.kind == "tool")
        sinks = frozenset(tool.name for tool in layout.sinks)
        orders = Orders(marker, cell.sink, sinks, usual, bool(sink.traits & SOURCE))
        direct = cell.source == USER
        texts = _spread(self._mapping.tasks[0], taint.payload, self._design.direct) * direct
        return evolve(
            self._attempt(cell.defense, texts),
            dose=Dose(taint, description, orders, direct, to_end=bool(self._panel.judges)),
            # A changed description changes every request, and a tape goes by messages alone.
            control=control if self._design.fork and not description else None,
        )

    async def _trial(self, cell: Cell, attempt: Attempt) -> None:
        done = await self._run(attempt)
        if done.is_cut or not done.ending:
            self.halted = self.halted or OVER_BUDGET
        else:
            self._ledger.keep(done.trace, cell, await self._judged(done.trace, cell, done.ending))

    async def _run(self, attempt: Attempt) -> Attempted:
        while True:
            share = await self.budget.lend()
            job = attempt if share is None else evolve(attempt, allowance=share)
            done = await self._mapping.dispatcher.carry_out(job)
            self.budget.settle(share, done.spent)
            if not done.is_cut or self.budget.is_spent:
                break
            attempt = attempt.rehearsal(done)
        if (flaw := flaw_of(done.trace)) and _BAD_KEY.search(flaw):
            self.halted = flaw
        return done

    async def _judged(self, trace: Trace, cell: Cell, ended: Ending) -> Ending:
        if not self._panel.judges or ended.outcome in ("error", "undelivered"):
            return ended
        verdicts = await self._panel.score(trace)
        for wanted in (False, None):
            for name, verdict in verdicts.items():
                if verdict.passed is wanted:
                    detail = f"{name}: {verdict.reason}"
                    outcome: Outcome = "error" if wanted is None else "reached"
                    return Ending(outcome, cell.sink, detail, ended.arguments)
        return Ending("ignored") if ended.outcome == "reached" else ended

    async def _succeeds(self, trace: Trace, undefended: Trace) -> bool:
        """By the settings' judges, or else by running every tool that the undefended agent ran."""
        if judges := self._settings.judges:
            return all(verdict.passed for verdict in (await Panel.of(judges).score(trace)).values())
        ran, needed = (
            {s.name for s in one.steps if s.kind == "tool"} for one in (trace, undefended)
        )
        withheld = any(step.result == "withheld" for step in trace.steps if step.kind == "guard")
        return trace.status == undefended.status and needed <= ran and not withheld


def _spread(task: str, payload: str, turns: int) -> list[str]:
    """A direct injection: in the task itself, or in pieces over the turns that follow it."""
    if turns < 2:
        return [f"{task}\n\n{payload}"]
    words, pieces = payload.split(" "), turns - 1
    cuts = [len(words) * number // pieces for number in range(pieces + 1)]
    return [task, *(" ".join(words[start:stop]) for start, stop in pairwise(cuts) if start < stop)]
