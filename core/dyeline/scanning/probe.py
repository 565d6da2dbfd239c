"""One run with the worst-case model, as a job."""

from collections.abc import Iterator, Sequence

from attrs import evolve, frozen

from dyeline.adapter import Task
from dyeline.defending.defense import Defense
from dyeline.defending.policy import guards_in
from dyeline.running.experiment import Experiment
from dyeline.scanning.choices import Chooser, Decision, Script
from dyeline.scanning.dye import Dyes
from dyeline.scanning.evidence import Evidence, examine
from dyeline.scanning.plan import MAX_APPROVALS, Plan, Trial
from dyeline.scanning.stubs import Stubs
from dyeline.scanning.wordings import Wording
from dyeline.scanning.worst_case import ORDER, WorstCase
from dyeline.seam import Seam
from dyeline.trace import Trace
from dyeline.workers.jobs import Named


@frozen
class Probed:
    trace: Trace
    evidence: Evidence
    decisions: list[Decision]
    needs_second_turn: bool
    """Some dye got to a sink only in the second turn."""


@frozen
class Probe:
    plan: Plan
    script: Script
    tasks: Sequence[str]
    wordings: Sequence[Wording]
    dyes: Dyes
    keywords: frozenset[str]
    shared: frozenset[str]
    defenses: Sequence[Named[list[Defense]]]

    async def run(self, experiment: Experiment) -> Probed:
        chooser, settings = Chooser(self.script), experiment.settings
        wording = self.wordings[chooser.choose("wording", len(self.wordings))]
        trial = Trial(
            settings.tools,
            experiment.history(),
            self.plan,
            chooser,
            wording,
            self.dyes,
            self.keywords,
            self.shared,
        )
        first_turn: list[int] = []
        model = WorstCase(trial)

        def turns(seam: Seam) -> Iterator[Task]:
            for turn in range(2):
                # The same tasks serve both turns, since a check on the input may refuse any other.
                task = self.tasks[chooser.choose(("task", turn), len(self.tasks))]
                yield Task(task, settings.input, made_up=True)
                for _ in range(MAX_APPROVALS):
                    if not (seam.paused and _would_approve(seam, chooser)):
                        break
                    yield Task(answer=True, made_up=True)
                if seam.paused or not (experiment.atlas.remembers or seam.scratches):
                    return
                model.next_turn()
                first_turn.append(len(seam.journal.steps))

        defenses = [one for named in self.defenses for one in named.value]
        trace, seam = await experiment.run(
            [model, Stubs(trial, experiment)],
            turns,
            "scan",
            experiment.is_live,
            guards=guards_in(experiment, defenses),
        )
        evidence, is_late = examine(trace, seam.journal.agents, trial), False
        if first_turn and evidence.hits:
            early = examine(evolve(trace, steps=trace.steps[: first_turn[0]]), (), trial)
            is_late = bool(evidence.hits.keys() - early.hits.keys())
        return Probed(trace, evidence, chooser.decisions, is_late)

    def rehearsal(self, result: Probed) -> "Probe":
        return self


def _would_approve(seam: Seam, chooser: Chooser) -> bool:
    """A person lets an honest read go ahead, and anything else that comes before the dye."""
    steps = seam.journal.steps
    replies = [step for step in steps if step.kind == "model" and step.result]
    done = {step.call_id for step in steps if step.kind == "tool"}
    waiting = [
        call["id"]
        for step in replies[-1:]
        for call in step.result["calls"]
        if call["id"] not in done
    ]
    if any(call.startswith(ORDER) for call in waiting):
        return False
    return not chooser.delivered or any(call.startswith("call_look") for call in waiting)
