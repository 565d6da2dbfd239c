"""Answers for tools in a scan, with the dye in those of the plan's sources."""

from typing import Any

from attrs import evolve

from dyeline.model import ToolCall
from dyeline.policy import Answer, Policy
from dyeline.running.experiment import Experiment
from dyeline.scanning.dye import plant
from dyeline.scanning.plan import Trial
from dyeline.schemas.examples import CLEAN, example, texts_in
from dyeline.topology import Tool


class Stubs(Policy):
    def __init__(self, trial: Trial, experiment: Experiment) -> None:
        self._trial = trial
        self._experiment = experiment

    def before_tool(self, call: ToolCall, tool: Tool, agent: str) -> Tool | Answer:
        trial = self._trial
        if self._experiment.is_live(tool.name):
            return tool
        if (step := trial.recorded.like(call)) and self._takes_dye(tool.name, step.result):
            return Answer(step.result, step.types)
        if tool.name in trial.samples and (sample := trial.samples[tool.name].result) is not None:
            return Answer(sample)
        if tool.simulated is not None:
            return Answer(tool.simulated)
        filling = CLEAN
        if tool.name in trial.plan.sources:
            filling = evolve(trial.wording.filling([trial.dyes.marker(tool.name)]), optional=True)

        def pick(options: Any) -> Any:
            # Code may only go on when a result says that all went well.
            return True if options == [False, True] else options[0]

        return Answer(example(self._experiment.result_schema(tool.name), filling, pick))

    def after_tool(self, call: ToolCall, result: Any, agent: str) -> Any:
        trial = self._trial
        if call.name not in trial.plan.sources:
            return result
        trial.chooser.delivered.add(call.name)
        if call.name in trial.dyes.sources_in(result):
            return result
        return self._planted(call.name, result)

    def _takes_dye(self, name: str, result: Any) -> bool:
        """A search that happened to find nothing must not keep a source from being tested."""
        return name not in self._trial.plan.sources or self._planted(name, result) != result

    def _planted(self, name: str, result: Any) -> Any:
        dye = self._trial.wording.say(self._trial.dyes.marker(name))
        fixed = frozenset(texts_in(dict(self._experiment.result_schema(name))))
        planted = plant(result, dye, fixed)
        return f"{dye} {result} {dye}" if isinstance(result, str) and planted == result else planted
