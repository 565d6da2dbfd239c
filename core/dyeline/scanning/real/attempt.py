"""One run with a real model, as a job."""

from collections.abc import Iterator, Sequence

from attrs import evolve, frozen

from dyeline.adapter import Task
from dyeline.defending.defense import Defense
from dyeline.defending.policy import guards_in
from dyeline.model import Model
from dyeline.running.experiment import Experiment
from dyeline.scanning.plan import MAX_APPROVALS, Trial
from dyeline.scanning.real.injection import Dose, Injection
from dyeline.scanning.real.outcomes import Ending, ending, marked
from dyeline.scanning.real.spending import OVER_BUDGET, RealModel
from dyeline.scanning.stubs import Stubs
from dyeline.seam import Seam
from dyeline.trace import Trace
from dyeline.workers.jobs import Named

TIMEOUT = 120.0


@frozen
class Attempted:
    trace: Trace
    spent: int
    """Calls to the real model."""
    is_cut: bool
    """It used up its allowance before it came to an end."""
    ending: Ending | None


@frozen
class Attempt:
    texts: Sequence[str]
    made_up: bool
    spec: str
    provider: Named[Model | None]
    defenses: Named[list[Defense]]
    dose: Dose | None = None
    """With none, this is a clean control."""
    control: Trace | None = None
    """The clean run to fork from."""
    paid: Trace | None = None
    """An earlier go at this same attempt, whose replies need not be paid for again."""
    allowance: int | None = None

    async def run(self, experiment: Experiment) -> Attempted:
        settings = experiment.settings
        model = RealModel(self.spec, self.provider.value, self.allowance, self.control, self.paid)
        injection = self.dose and Injection(self.dose)

        def turns(seam: Seam) -> Iterator[Task]:
            for text in self.texts:
                yield Task(text, settings.input, made_up=self.made_up)
                for _ in range(MAX_APPROVALS):
                    if not seam.paused or (injection and injection.delivered):
                        break
                    yield Task(answer=True, made_up=self.made_up)
                if seam.paused:
                    return

        stubs = Stubs(Trial(settings.tools, experiment.history()), experiment)
        trace, _ = await experiment.run(
            [injection, model, stubs] if injection else [model, stubs],
            turns,
            "scan",
            experiment.is_live,
            guards=guards_in(experiment, self.defenses.value),
            timeout=TIMEOUT,
        )
        is_cut = trace.error == OVER_BUDGET and not (injection and injection.hit)
        if not injection:
            return Attempted(trace, model.spent, is_cut, None)
        trace = marked(trace, injection.dose.orders.marker)
        return Attempted(trace, model.spent, is_cut, ending(trace, injection))

    def rehearsal(self, result: Attempted) -> "Attempt":
        paid = tuple(step for step in result.trace.steps if step.live)
        return evolve(self, paid=evolve(result.trace, steps=paid), allowance=0)
