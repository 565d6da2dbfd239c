"""The adapter for an agent."""

from typing import Any

from attrs import frozen
from pydantic_ai import DeferredToolRequests
from pydantic_ai.agent import AbstractAgent

from dyeline import DyelineError, Outcome, Seam, Task, Topology
from dyeline.kit import context_for, names_behind
from dyeline_pydantic_ai import CAPABILITIES
from dyeline_pydantic_ai.deferred import results_for
from dyeline_pydantic_ai.topology import describe


@frozen
class State:
    deps: Any
    messages: list[Any] | None = None
    waiting: DeferredToolRequests | None = None


class AgentAdapter:
    capabilities = CAPABILITIES

    def __init__(self, agent: Any) -> None:
        if not isinstance(agent, AbstractAgent):
            raise DyelineError(
                f"A {type(agent).__name__} is not a PydanticAI agent. "
                "Leave out --framework, or name another object."
            )
        self.agent: Any = agent

    def describe(self) -> Topology:
        return describe(self.agent)

    async def run(self, task: Task, seam: Seam) -> Outcome:
        agent = self.agent
        state = task.state or State(self._deps(task, seam))
        options: dict[str, Any] = {"deps": state.deps, "infer_name": False}
        if task.text is None:
            if state.waiting is None:
                raise DyelineError(
                    f"The thread {task.thread} is not paused. A PydanticAI agent keeps no state, "
                    "so give the task and --resume in one command."
                )
            options["deferred_tool_results"] = results_for(state.waiting, task.answer)
        if task.text is None or not task.made_up:
            options["message_history"] = state.messages
        if seam.experiment and agent.model is None and not agent.root_capability.get_model():
            options["model"] = _no_model()
        result = await agent.run(task.text, **options)
        waiting = result.output if isinstance(result.output, DeferredToolRequests) else None
        # A delegate may have paused, and this agent gone on without it.
        seam.paused = waiting is not None
        after = State(state.deps, result.all_messages(), waiting)
        return Outcome(None if waiting else result.output, after)

    def _deps(self, task: Task, seam: Seam) -> Any:
        try:
            return context_for(self.agent.deps_type, task, seam, "deps")
        except DyelineError:
            topology = self.describe()
            code = [topology.nodes[0].body, *(tool.bodies for tool in topology.tools)]
            if task.input or "deps" in names_behind(code):
                raise
            return None


def _no_model() -> Any:
    """For an agent that is given its model with each run. A policy has to answer in its place."""
    from pydantic_ai.models.function import FunctionModel

    def fail(*_request: Any) -> Any:
        raise DyelineError("The agent has no model. Name as the target a function that passes one.")

    return FunctionModel(fail, model_name="model")
