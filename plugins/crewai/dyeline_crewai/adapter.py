"""Runs a crew, a single agent or a Flow, one turn at a time."""

import json
import re
from collections.abc import Iterable
from typing import Any

from attrs import evolve, frozen
from crewai import Agent, Crew
from crewai.crews.crew_output import CrewOutput
from crewai.flow.async_feedback.types import HumanFeedbackPending
from crewai.flow.runtime import Flow
from crewai.lite_agent_output import LiteAgentOutput

from dyeline import Capabilities, DyelineError, Gap, Outcome, Seam, Task, Topology
from dyeline_crewai import CAPABILITIES, is_project
from dyeline_crewai.copies import copy_agent, copy_crew, copy_flow
from dyeline_crewai.crews import describe_agent, describe_crew
from dyeline_crewai.flows import describe_flow, open_inputs
from dyeline_crewai.guards import is_tripwire
from dyeline_crewai.pauses import Kickoff

_PLACEHOLDER = re.compile(r"\{([A-Za-z_][\w-]*)}", re.ASCII)


@frozen
class _Conversation:
    messages: tuple[dict[str, str], ...] = ()
    flow: Any = None
    """A Flow that keeps its state from turn to turn."""


class CrewAIAdapter:
    def __init__(self, target: Any) -> None:
        try:
            built = target() if isinstance(target, type) else target
            self._agent = built.crew() if is_project(built) else built
        except Exception as error:
            advice = "Build it in the file, as in `agent = ...`, and name that."
            raise DyelineError(f"{target!r} cannot be built: {error!r}. {advice}") from error
        if not isinstance(self._agent, Crew | Agent | Flow):
            raise DyelineError(f"A {type(self._agent).__name__} is not a Crew, an Agent or a Flow.")
        self._outputs = [(task, task.output) for task in getattr(self._agent, "tasks", ())]

    @property
    def capabilities(self) -> Capabilities:
        return CAPABILITIES

    def describe(self) -> Topology:
        agent = self._agent
        if isinstance(agent, Crew):
            return describe_crew(agent)
        topology = describe_flow(agent) if isinstance(agent, Flow) else describe_agent(agent)
        return evolve(topology, remembers=topology.remembers or _converses(agent))

    async def run(self, task: Task, seam: Seam) -> Outcome:
        if isinstance(task.state, Kickoff):
            # A person at CrewAI's prompt would type their message as the answer.
            task.state.answer(task.answer if task.text is None else task.text)
            return await task.state.outcome()
        if task.text is None:
            raise DyelineError("CrewAI is not waiting for an answer here. Send it a message.")
        text = task.text
        return await Kickoff(lambda: self._turn(text, task, seam)).outcome()

    def _turn(self, text: str, task: Task, seam: Seam) -> Outcome:
        agent, flow = self._agent, None
        earlier: _Conversation = task.state or _Conversation()
        history = () if task.made_up and not _converses(agent) else earlier.messages
        asked = {"role": "user", "content": text}
        try:
            if isinstance(agent, Flow):
                flow = earlier.flow or copy_flow(agent)
                fields = open_inputs(agent, again=earlier.flow is not None)
                flow._stamp_state_id(task.thread)
                result = _kick_flow(flow, fields, text, task, seam)
            elif isinstance(agent, Crew):
                inputs = _inputs(_placeholders(agent), text, task, seam)
                if history:
                    inputs["crew_chat_messages"] = json.dumps([*history, asked])
                result = _ended(copy_crew(agent, quiet=seam.experiment).kickoff(inputs), agent)
            else:
                messages: Any = [*history, asked] if history else text
                result = copy_agent(agent, quiet=seam.experiment).kickoff(messages)
        except Exception as error:
            if not (seam.outlives_refusals and is_tripwire(error)):
                raise
            return Outcome(str(error), earlier)
        finally:
            for own, output in self._outputs:
                own.output = output
        if isinstance(result, HumanFeedbackPending):
            seam.guard("human_feedback", "paused", result.context.message)
            return Outcome(state=earlier)
        output = result.raw if isinstance(result, CrewOutput | LiteAgentOutput) else result
        said = {"role": "assistant", "content": str(output)}
        keeps = flow is not None and (_converses(flow) or _persists(flow))
        return Outcome(output, _Conversation((*history, asked, said), flow if keeps else None))


def _converses(agent: Any) -> bool:
    return bool(getattr(agent, "conversational", False))


def _persists(flow: Any) -> bool:
    return bool(flow.persistence or flow._persist_backends)


def _ended(result: Any, agent: Any) -> Any:
    """A stream has its result once it has been read."""
    if not agent.stream:
        return result
    for _ in result:
        pass
    return result.result


def _kick_flow(flow: Any, fields: list[str], text: str, task: Task, seam: Seam) -> Any:
    if _converses(flow):
        return flow.handle_turn(text, session_id=task.thread)
    return _ended(flow.kickoff(_inputs(fields, text, task, seam)), flow)


def _placeholders(crew: Any) -> Iterable[str]:
    """A crew that has been kicked off keeps its templates aside."""
    agents = [(agent, ("role", "goal", "backstory")) for agent in crew.agents]
    tasks = [(task, ("description", "expected_output", "output_file")) for task in crew.tasks]
    for owner, fields in (*tasks, *agents):
        for field in fields:
            template = getattr(owner, f"_original_{field}", None) or getattr(owner, field)
            yield from _PLACEHOLDER.findall(template or "")


def _inputs(names: Iterable[str], text: str, task: Task, seam: Seam) -> dict[str, Any]:
    missing = [name for name in dict.fromkeys(names) if name not in task.input]
    if len(missing) > 1:
        example = json.dumps(dict.fromkeys(missing[1:], "..."))
        what = f"Several inputs have no value: {', '.join(missing)}."
        fix = f"The task's text fills one. Give the others, as in --input '{example}'."
        if not task.made_up:
            raise DyelineError(f"{what} {fix}")
        seam.meet(Gap(f"{what} Each got the task's text.", fix))
    return {**dict.fromkeys(missing, text), **task.input}
