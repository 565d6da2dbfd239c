"""The probe agents for `dyeline check-adapter`. They need dyeline-models."""

from collections.abc import Callable, Sequence
from typing import Any

from attrs import evolve

from dyeline import Task, Tool
from dyeline.kit import parameters_of, return_type
from dyeline.testing import Conformance
from dyeline_lab.scenarios.agent import Scenario

Tools = Sequence[Callable[..., Any]]


def _tool(body: Callable[..., Any]) -> Tool:
    return Tool(
        body.__name__,
        body.__doc__ or "",
        parameters_of(body),
        returns=return_type(body),
        bodies=(body,),
        origin=body,
    )


class ScenarioConformance(Conformance):
    def build(self, tools: Tools, url: str) -> Scenario:
        return Scenario("Be helpful.", tuple(map(_tool, tools)), "probe", url=url)

    def build_guarded(self, tools: Tools, name: str, url: str) -> Scenario:
        return evolve(self.build(tools, url), approval=frozenset({name}))

    def call(self, agent: Scenario, text: str) -> str:
        return str(agent.take(Task(text)).output)
