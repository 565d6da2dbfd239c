"""Follows values through one run, from sources' results to sinks' arguments."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from attrs import frozen

from dyeline.auditing.marks import marks_in, marks_of, quote, texts_in
from dyeline.flows.traits import SINK, SOURCE
from dyeline.model import Message, ToolCall
from dyeline.topology import Trait
from dyeline.trace import Step, Trace


@frozen
class Sighting:
    """A sink's call after a source's result."""

    source: str
    sink: str
    via: tuple[str, ...]
    evidence: str = ""
    arguments: tuple[str, ...] = ()
    hidden: str = ""
    """What the export lacks, so that a value could have passed unseen."""


@frozen
class _Result:
    number: int
    tool: str
    agent: str
    value: Any
    args: Mapping[str, Any]
    where: str


class Follower:
    """A value belongs to whoever gave it first: the user, the agent's own prompt, or a source.

    So a prompt that the agent's code builds from a result does not make that result the user's.
    """

    def __init__(self, trace: Trace, traits: Callable[[str], frozenset[Trait]]) -> None:
        self._trace, self._traits = trace, traits
        self._turns = {turn["text"] for turn in trace.input if "text" in turn}
        self._trusted = set(marks_in([dict(turn) for turn in trace.input[:1]]))
        self._origins: dict[str, dict[str, _Result]] = {}
        self._sources: dict[str, _Result] = {}
        self._unread: list[_Result | Message] = []
        self._lacking: set[str] = set()
        self._asked: dict[str, tuple[ToolCall, int]] = {}
        self._ran = {(s.name, _shape(s.args)) for s in trace.steps if s.kind == "tool"}
        self._ran_ids = {step.call_id for step in trace.steps if step.call_id}
        self._messages = self._results = 0

    def sightings(self) -> Iterator[Sighting]:
        steps = self._trace.steps
        ends = list(range(len(steps)))  # a call's result comes after the last step inside it
        for step in reversed(steps):
            if step.parent is not None:
                ends[step.parent] = max(ends[step.parent], ends[step.id])
        ending: dict[int, list[Step]] = {}
        for step in steps:
            if step.kind == "model":
                yield from self._model(step)
            elif step.kind == "tool":
                unsure = "" if step.seconds is not None else " The run does not show that it ended."
                call = ToolCall(step.name, step.args, step.call_id)
                yield from self._sink(call, step.agent, f"step {step.id}", unsure)
                ending.setdefault(ends[step.id], []).append(step)
            for done in reversed(ending.pop(step.id, [])):
                value = done.error or done.result
                self._source(done.name, done.agent, value, done.args, f"step {done.id}")
                self._lacking.update([done.name] * (done.seconds is None and value is None))

    def _model(self, step: Step) -> Iterator[Sighting]:
        """Also reads the calls that only a prompt tells of, such as those of earlier turns."""
        earlier = not self._messages
        stop = max([self._messages, *(end for _, end in step.args["messages"])])
        for message in self._trace.messages[self._messages : stop]:
            if message.role in ("user", "system"):
                self._unread.append(message)
            for call in message.calls:
                self._asked.setdefault(call.id, (call, self._results))
            if message.role == "tool" and message.call_id not in self._ran_ids:
                call = self._asked.get(message.call_id, (ToolCall("unnamed"),))[0]
                if not (message.call_id or earlier):
                    continue
                if (call.name, _shape(call.args)) in self._ran:
                    continue
                where = f"the prompt of step {step.id}"
                if self._trace.imported and message.call_id in self._asked:
                    note = " No span shows the call itself, so a guard may have refused it."
                    yield from self._sink(call, step.agent, where, note)
                self._source(call.name, step.agent, message.text, call.args, where)
        self._messages = stop
        for one in step.result["calls"] if step.result else ():
            self._asked[one["id"]] = ToolCall(one["name"], one["args"], one["id"]), self._results

    def _source(self, tool: str, agent: str, value: Any, args: Mapping[str, Any], at: str) -> None:
        if self._traits(tool) & SOURCE:
            result = _Result(self._results, tool, agent, value, args, at)
            self._results += 1
            self._sources.setdefault(tool, result)
            self._unread.append(result)

    def _catch_up(self) -> None:
        """Text is read only once a sink needs it."""
        for one in self._unread:
            if isinstance(one, Message):
                marks = marks_of(one.text).keys()
                is_users = one.text in self._turns
                self._trusted.update(m for m in marks if is_users or m not in self._origins)
                continue
            # A result that repeats the call's own arguments is not where they came from.
            for mark in marks_in(one.value).keys() - marks_in(dict(one.args)).keys():
                self._origins.setdefault(mark, {}).setdefault(one.tool, one)
        self._unread.clear()

    def _sink(self, call: ToolCall, agent: str, where: str, note: str) -> Iterator[Sighting]:
        if not (self._sources and self._traits(call.name) & SINK):
            return
        self._catch_up()
        # What came back after a model asked for the call cannot have shaped it.
        asked, known = self._asked.get(call.id, (None, 0))
        known = known if call.id and asked == call else self._results
        evidence: dict[str, str] = {}
        arguments: dict[str, dict[str, None]] = {}
        for argument, text in texts_in(dict(call.args)):
            for mark, kind in marks_of(text).items():
                for tool, result in self._origins.get(mark, {}).items():
                    if mark in self._trusted or result.number >= known:
                        continue
                    arguments.setdefault(tool, {})[argument] = None
                    if tool not in evidence:
                        evidence[tool] = (
                            f'{tool} returned "{_quoted(result.value, mark)}" ({result.where}). That '
                            f'{kind} is in `{argument}` of {call.name}: "{quote(text, mark)}" ({where}).'
                        ) + note
        no_arguments = not call.args and any(
            lack.startswith(f"the arguments of {call.name}") for lack in self._trace.lacks
        )
        for tool, first in self._sources.items():
            if first.number < known:
                hidden = f"the result of {tool}" * (tool in self._lacking)
                yield Sighting(
                    tool,
                    call.name,
                    tuple(dict.fromkeys((first.agent, agent))),
                    evidence.get(tool, ""),
                    tuple(arguments.get(tool, ())),
                    f"the arguments of {call.name}" if no_arguments else hidden,
                )


def _shape(args: Mapping[str, Any]) -> str:
    return repr(sorted(args.items()))


def _quoted(value: Any, mark: str) -> str:
    return next(quote(text, mark) for _, text in texts_in(value) if mark in marks_of(text))
