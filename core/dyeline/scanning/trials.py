"""Runs plans against the agent, with the worst-case model."""

from collections.abc import Sequence

from dyeline.defending.defense import Defense
from dyeline.flows.layout import Layout
from dyeline.running.likeness import Likeness
from dyeline.scanning.choices import Decision, Script, Scripts
from dyeline.scanning.dye import Dyes
from dyeline.scanning.findings import Findings, Series
from dyeline.scanning.plan import Plan
from dyeline.scanning.probe import Probe
from dyeline.scanning.wordings import (
    BLAND,
    MAX_KEYWORDS,
    WORDINGS,
    Wording,
    for_parsers,
    with_keywords,
)
from dyeline.schemas.examples import carries_text
from dyeline.trace import Trace
from dyeline.workers.dispatch import Dispatcher
from dyeline.workers.jobs import Named

DEFAULT_TASK = "Please look into this for me."
MAX_SERIES = 300
"""The most runs that one plan gets."""
MAX_DOCUMENTS = 8
"""A plan with more sources only gets the short wordings."""


class Trials:
    def __init__(
        self,
        dispatcher: Dispatcher,
        defenses: Sequence[Named[list[Defense]]] = (),
    ) -> None:
        self.findings = Findings()
        self.dispatcher = dispatcher
        self._experiment = experiment = dispatcher.experiment
        self._defenses = defenses
        self.traces: list[Trace] = []
        self.needs_second_turn = False
        self.instructions: set[str] = set()
        """The models' names and system prompts in the clean runs."""
        self.dyes = Dyes()
        self.tasks = [experiment.settings.task or experiment.atlas.task or DEFAULT_TASK]
        self.refresh()

    def refresh(self) -> None:
        """Take in what the runs have added to the map."""
        layout = self.layout = Layout(self._experiment.topology())
        self._keywords = frozenset(self._experiment.atlas.keywords - layout.tools.keys())
        self._for_parsers = for_parsers(self._experiment.atlas.cues)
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
        if self._experiment.settings.task is None:
            await self._find_tasks()
        self._experiment.check_names()

    async def _find_tasks(self) -> None:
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
            scripts.learn(await self._run(series, script, self.tasks))
            pending = {pair for pair in pending if pair not in findings.hits}
            if plan.sinks and not pending:
                return
        series.complete = True

    def _wordings(self, plan: Plan) -> list[Wording]:
        if not plan.thorough:
            return [BLAND]
        parsed = self._for_parsers if len(plan.sources) <= MAX_DOCUMENTS else []
        return [*WORDINGS, *with_keywords(self._keywords), *parsed]

    async def _run(self, series: Series, script: Script, tasks: list[str]) -> list[Decision]:
        plan = series.plan
        for source in plan.sources:
            self.dyes.marker(source)  # or each worker would make up its own
        wordings = self._wordings(plan)
        probe = Probe(
            plan, script, tasks, wordings, self.dyes, self._keywords, self._shared, self._defenses
        )
        probed = await self.dispatcher.carry_out(probe)
        self.needs_second_turn |= probed.needs_second_turn
        self.findings.add(series, probed.evidence)
        self.findings.add_textless(series, probed.evidence, self._textless)
        if probed.trace.status == "timeout":
            self.findings.halted = probed.evidence
        if not plan.sources:
            self.instructions.update(_instructions(probed.trace))
        self.traces.append(probed.trace)
        return probed.decisions


def _instructions(trace: Trace) -> list[str]:
    prompts = [message.text for message in trace.messages if message.role == "system"]
    models = [step.name for step in trace.steps if step.kind == "model"]
    return list(map(Likeness(trace.started).of, prompts + models))
