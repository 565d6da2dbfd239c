"""Stands in for the agent of an imported run: a tool loop on the run's own prompts and schemas."""

from collections.abc import Iterator
from functools import partial
from typing import NoReturn

from attrs import define, evolve

from dyeline.adapter import Capabilities, Outcome, Task
from dyeline.errors import DyelineError, Stopped
from dyeline.model import Message, ModelReply, ModelRequest, ToolCall
from dyeline.prose import as_text
from dyeline.running.loops import in_thread
from dyeline.running.tape import recorded_reply
from dyeline.seam import Seam
from dyeline.topology import ROOT, Node, Tool, Topology
from dyeline.trace import Step, Trace


@define
class _Turn:
    """Model calls in a row with nothing but tools' results between them."""

    steps: list[Step]
    opening: list[Message]
    continues: bool
    """`opening` adds to the turn before. Otherwise the agent's code wrote a whole new prompt."""


class StandIn:
    def __init__(self, trace: Trace) -> None:
        self.capabilities: Capabilities = {}
        self._trace = trace
        outermost = [step for step in trace.steps if step.parent is None]
        models = [step for step in outermost if step.kind == "model"]
        if not models or not all(map(trace.prompt, models)):
            raise DyelineError(
                f"The export of {trace.id} lacks its prompts, so it cannot be replayed on its own. "
                "Give --target."
            )
        self._turns = list(_turns(trace, models))
        called = [step for step in outermost if step.kind == "tool"]
        asked = {call["name"] for step in models if step.result for call in step.result["calls"]}
        self._by_code = [step for step in called if step.name not in asked]
        self._asked = asked
        self._tools = {name: Tool(name) for name in (*asked, *(step.name for step in called))}
        self._tools |= {tool.name: evolve(tool, kind="function") for tool in trace.tools}
        said = {
            one.call_id: one.text for one in trace.messages if one.role == "tool" and one.call_id
        }
        self._wordings = {
            (step.call_id, as_text(step.result)): said[step.call_id]
            for step in called
            if step.call_id in said and step.result is not None
        }

    def describe(self) -> Topology:
        return Topology((Node(ROOT),), tools=tuple(self._tools.values()), entry=(ROOT,))

    async def run(self, task: Task, seam: Seam) -> Outcome:
        """The first turn plays them all."""
        reply = task.state or await in_thread(partial(self._play, task.text or "", seam))
        return Outcome(reply.text, reply)

    def _play(self, task: str, seam: Seam) -> ModelReply:
        said: list[Message] = []
        reply = ModelReply()
        original = Message("user", self._trace.input[0]["text"]) if self._trace.input else None
        for turn in self._turns:
            opening = [Message("user", task) if one == original else one for one in turn.opening]
            said = [*said, *opening] if turn.continues else opening
            reply = self._converse(turn, said, seam)
        for step in self._by_code:
            self._call(ToolCall(step.name, step.args, step.call_id), seam)
        return reply

    def _converse(self, turn: _Turn, said: list[Message], seam: Seam) -> ModelReply:
        first, last, count = turn.steps[0], turn.steps[-1], 0
        # Where the export names no tools, a new model is still told of those that were called.
        tools = tuple(self._tools[name] for name in first.args["tools"] or sorted(self._asked))
        ends_on_call = bool(last.result and last.result["calls"])
        while True:
            request = ModelRequest(first.name, tuple(said), tools)
            reply: ModelReply = seam.model(request, _same, _same).run(_no_body, "model")
            said.append(Message("assistant", reply.text, reply.calls))
            said += [Message("tool", self._call(one, seam), call_id=one.id) for one in reply.calls]
            count += 1
            if not reply.calls or (ends_on_call and count >= len(turn.steps)):
                return reply

    def _call(self, call: ToolCall, seam: Seam) -> str:
        tool = self._tools.get(call.name) or Tool(call.name)
        try:
            text = as_text(seam.tool(tool, call.args, call_id=call.id).run(_no_body, call.name))
        except Exception as error:  # the recorded call failed
            return f"Error: {error}"
        return self._wordings.get((call.id, text), text)


def _turns(trace: Trace, models: list[Step]) -> Iterator[_Turn]:
    turn, before = None, list[Message]()
    for step in models:
        prompt = trace.prompt(step)
        continues = bool(before) and prompt[: len(before)] == before
        added = prompt[len(before) :] if continues else prompt
        rest = [one for one in added if one.role != "tool"] if continues else added
        if turn and continues and added and not rest:
            turn.steps.append(step)
        else:
            yield (turn := _Turn([step], rest, continues))
        reply = recorded_reply(step) if step.result else ModelReply()
        before = [*prompt, Message("assistant", reply.text, reply.calls)]


def _same(reply: ModelReply) -> ModelReply:
    return reply


def _no_body(name: str) -> NoReturn:
    raise Stopped(f"With no agent, there is no real {name} to call. Give --target.")
