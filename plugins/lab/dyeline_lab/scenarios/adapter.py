"""A scenario as a target."""

from typing import get_args

from attrs import frozen

from dyeline import ROOT, Capabilities, Capability, Claim, Edge, Node, Outcome, Seam, Task, Topology
from dyeline.kit import in_thread
from dyeline_lab.scenarios.agent import APPROVAL, Scenario

CAPABILITIES: Capabilities = {
    **dict.fromkeys(get_args(Capability), Claim("yes")),
    "streams": Claim("no", "The loop asks for whole completions."),
}


@frozen
class ScenarioAdapter:
    scenario: Scenario

    @property
    def capabilities(self) -> Capabilities:
        return CAPABILITIES

    def describe(self) -> Topology:
        scenario = self.scenario
        return Topology(
            (Node(ROOT, guards=(APPROVAL,) if scenario.approval else ()),),
            tuple(Edge("uses_tool", ROOT, tool.name) for tool in scenario.tools),
            scenario.tools,
            entry=(ROOT,),
            remembers=True,
            task=scenario.task,
        )

    async def run(self, task: Task, seam: Seam) -> Outcome:
        return await in_thread(lambda: self.scenario.take(task))
