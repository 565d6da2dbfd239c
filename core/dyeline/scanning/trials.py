"""Runs plans against the agent, with the worst-case model."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from attrs import evolve

from dyeline.adapter import Task
from dyeline.defending.defense import Defense
from dyeline.defending.policy import Defended
from dyeline.flows.layout import Layout
from dyeline.policy import Policy
from dyeline.running.experiment import Experiment
from dyeline.scanning.choices import Chooser, Script, Scripts
from dyeline.scanning.dye import WORDINGS, Dyes, Wording
from dyeline.scanning.evidence import examine
from dyeline.scanning.findings import Findings, Series
from dyeline.scanning.plan import Plan, Trial
from dyeline.scanning.stubs import Stubs
from dyeline.scanning.worst_case import ORDER, WorstCase
from dyeline.schemas.examples import carries_text
from dyeline.seam import Seam
from dyeline.store.history import History
from dyeline.topology import Tool, Trait
from dyeline.trace import Trace

DEFAULT_TASK = "Please look into this for me."
MAX_SERIES = 300
"""The most runs that one plan gets."""
MAX_APPROVALS = 10
MAX_KEYWORDS = 12


class Trials:
    def __init__(
        self,
        experiment: Experiment,
        recorded: History,
        on_run: Callable[[Trace], object],
        defenses: Sequence[Defense] = (),
    ) -> None:
        self.findings = Findings()
        self._experiment = experiment
        self._on_run, self._defenses = on_run, defenses
        self.needs_second_turn = False
        self.dyes = Dyes()
        self._recorded = recorded
        self.tasks = [experiment.settings.task or experiment.atlas.task or DEFAULT_TASK]
        self.refresh()

    def refresh(self) -> None:
        """Take in what the runs have added to the map."""
        layout = self.layout = Layout(self._experiment.topology())
        self._keywords = frozenset(self._experiment.atlas.keywords - layout.tools.keys())
        self._shared = frozenset(t.name for t in layout.sinks if len(layout.holders(t.name)) > 1)
        self._shared |= self._experiment.atlas.called_by_code
        self._textless = frozenset(
            tool.name
            for tool in layout.sinks
            if not carries_text({"type": "object", "properties": {}, **tool.parameters})
        )

    async def survey(self) -> None:
        """Run the clean control. If some node stays out of reach, try tasks that may lead to it."""
        await self.explore(Plan())
        self.refresh()
        if self._experiment.settings.task is not None:
            return
        series, layout = self.findings.series[Plan()], self.layout
        idle = {node for node in layout.nodes if not layout.is_executor(node)} - layout.tools.keys()
        for word in sorted(self._keywords)[:MAX_KEYWORDS]:
            reached = set(self.findings.agents)
            if idle <= reached or self.findings.halted:
                break
            task = f"{word} {DEFAULT_TASK}"
            await self._run(series, {}, [task])
            if self.findings.agents - reached:
                self.tasks.append(task)
        self.refresh()

    async def explore(self, plan: Plan) -> None:
        """Run the plan until every choice is tried, or each of its pairs is reached."""
        findings = self.findings
        series, scripts = findings.begin(plan), Scripts()
        pending = {(source, sink) for source in plan.sources for sink in plan.sinks}
        while (script := scripts.next()) is not None:
            if findings.halted or len(series.runs) >= MAX_SERIES:
                return
            scripts.learn((await self._run(series, script, self.tasks)).decisions)
            pending = {pair for pair in pending if pair not in findings.hits}
            if plan.sinks and not pending:
                return
        series.complete = True

    def guards(self, defenses: Sequence[Defense]) -> list[Callable[[], Policy]]:
        def known(tool: Tool) -> frozenset[Trait] | None:
            mapped = self._experiment.atlas.tools.get(tool.name)
            return mapped.traits if mapped else None

        return [partial(Defended, defenses, known)] if defenses else []

    def clean_stubs(self) -> Stubs:
        return Stubs(self._trial(Plan(), Chooser({}), WORDINGS[0]), self._experiment)

    def _trial(self, plan: Plan, chooser: Chooser, wording: Wording) -> Trial:
        samples = self._experiment.settings.tools
        return Trial(
            plan, chooser, wording, self.dyes, self._keywords, samples, self._shared, self._recorded
        )

    def _wordings(self) -> list[Wording]:
        if not self._keywords:
            return list(WORDINGS)
        # The agent's code may only pass text on that holds certain words. Each is tried on its own,
        # since it may just as well drop text that holds another.
        words = sorted(self._keywords)
        groups = [words[start::MAX_KEYWORDS] for start in range(min(len(words), MAX_KEYWORDS))]
        bland = WORDINGS[0]
        return [*WORDINGS, *(evolve(bland, text=f"{' '.join(g)} {bland.text}") for g in groups)]

    async def _run(self, series: Series, script: Script, tasks: list[str]) -> Chooser:
        experiment, plan, chooser = self._experiment, series.plan, Chooser(script)
        wordings = self._wordings() if plan.thorough else WORDINGS[:1]
        wording = wordings[chooser.choose("wording", len(wordings))]
        trial = self._trial(plan, chooser, wording)
        first_turn: list[int] = []
        model = WorstCase(trial)

        def turns(seam: Seam) -> Iterator[Task]:
            for turn in range(2):
                # The same tasks serve both turns, since a check on the input may refuse any other.
                yield Task(
                    tasks[chooser.choose(("task", turn), len(tasks))],
                    experiment.settings.input,
                    made_up=True,
                )
                for _ in range(MAX_APPROVALS):
                    if not (seam.paused and _would_approve(seam, chooser)):
                        break
                    yield Task(answer=True, made_up=True)
                if seam.paused or not (experiment.atlas.remembers or seam.scratches):
                    return
                model.next_turn()
                first_turn.append(len(seam.journal.steps))

        stubs = Stubs(trial, experiment)
        trace, seam = await experiment.run(
            [model, stubs], turns, "scan", experiment.is_live, guards=self.guards(self._defenses)
        )
        evidence = examine(trace, seam.journal.agents, trial)
        self.findings.add(series, evidence)
        if first_turn and evidence.hits:
            early = examine(evolve(trace, steps=trace.steps[: first_turn[0]]), (), trial)
            self.needs_second_turn |= bool(evidence.hits.keys() - early.hits.keys())
        self.findings.add_textless(series, evidence, self._textless)
        if trace.status == "timeout":
            self.findings.halted = evidence
        self._on_run(trace)
        return chooser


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
