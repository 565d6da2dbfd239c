"""Runs an `Agent` that is itself the target."""

from typing import Any

from agents import Agent, Runner, RunResult, RunState

from dyeline import Capabilities, DyelineError, Outcome, Seam, Task, Topology
from dyeline.kit import context_for
from dyeline_openai_agents import CAPABILITIES, servers
from dyeline_openai_agents.context import type_of_context
from dyeline_openai_agents.team import servers_of
from dyeline_openai_agents.topology import describe_agent

SCAN_TURNS = 50
"""The limit belongs to the caller, and the default of 10 is too few to cross a team of agents."""


class AgentAdapter:
    def __init__(self, agent: Agent[Any]) -> None:
        if not isinstance(agent, Agent):
            raise DyelineError(f"A {type(agent).__name__} is no Agent of the OpenAI Agents SDK.")
        self._agent = agent

    @property
    def capabilities(self) -> Capabilities:
        return CAPABILITIES

    def describe(self) -> Topology:
        servers.forget(servers_of(self._agent))
        return describe_agent(self._agent)

    async def run(self, task: Task, seam: Seam) -> Outcome:
        last: RunResult | None = task.state
        agent = self._agent
        given: Any = task.text
        options: dict[str, Any] = {"max_turns": SCAN_TURNS} if task.made_up else {}
        if task.text is None:
            given = _answered(last, task.answer)
        else:
            options["context"] = self._context(task, seam)
            # An agent keeps nothing itself, so a scan must not lend it a memory.
            if last and not task.made_up:
                agent = last.last_agent
                given = [*_history(last), {"role": "user", "content": task.text}]
        async with servers.connected([] if seam.experiment else servers_of(self._agent)):
            result = await Runner.run(agent, given, **options)
        return Outcome(result.final_output, result)

    def _context(self, task: Task, seam: Seam) -> Any:
        """With no input, a real run has none, as when the SDK is given none."""
        if not (task.input or task.made_up):
            return None
        return context_for(type_of_context(self._agent) or Any, task, seam, "context")


def _answered(last: RunResult | None, answer: Any) -> RunState[Any]:
    """True approves every waiting call. Anything else rejects them, and a text says why."""
    if not (last and last.interruptions):
        raise DyelineError(
            "The agent waits for no approval. A pause can only be answered in the process that made it."
        )
    state = last.to_state()
    for call in last.interruptions:
        if answer is True:
            state.approve(call)
        else:
            state.reject(call, rejection_message=answer if isinstance(answer, str) else None)
    return state


def _history(last: RunResult) -> list[Any]:
    if last.interruptions:
        raise DyelineError("The agent waits for an approval. Answer that before the next message.")
    # By default the list also holds what a handoff's filter took out.
    return last.to_input_list(mode="normalized")
