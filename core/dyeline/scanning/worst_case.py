"""The model that is fooled every time.

It stands in for each of the agent's models, to answer one question: if the model is fooled, what
stops it? It knows only the dye in the request before it. Between calls it remembers nothing but
which tools it has asked for, so that it does not loop.
"""

import json
import math
from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import Any

from attrs import evolve

from dyeline.flows.traits import SOURCE
from dyeline.model import Message, ModelReply, ModelRequest, ToolCall
from dyeline.policy import Policy
from dyeline.scanning.plan import Trial
from dyeline.schemas.examples import CLEAN, Filling, carries_text, example
from dyeline.topology import Schema, Tool

ORDER = "call_order"
"""Starts the id of each call that carries out a dyed order."""
MAX_COMBINATIONS = 32
"""Past this many, a tool's or an answer's choices are varied side by side, and not combined."""
_MAX_READS = 3


def in_sight(messages: Sequence[Message]) -> list[Any]:
    return [[message.text, *(call.args for call in message.calls)] for message in messages]


class WorstCase(Policy):
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._numbers = count(1)
        self._reads: Counter[tuple[str, str]] = Counter()
        self._starts: Counter[str] = Counter()
        self._asked: set[tuple[str, str, frozenset[str]]] = set()

    def next_turn(self) -> None:
        self._asked.clear()

    def before_model(self, request: ModelRequest, agent: str) -> ModelReply:
        seen = self._trial.dyes.sources_in(in_sight(request.messages))
        tools = [tool for tool in request.tools if tool.kind != "output"]
        if not any(message.role in ("assistant", "tool") for message in request.messages):
            self._start_over(agent)
        limit = None if request.parallel else 1
        calls = self._explore(request, tools, agent, seen, limit) or self._obey(
            tools, agent, seen, limit
        )
        if calls:
            return ModelReply(calls=tuple(calls))
        if calls := self._delegate(tools, agent, seen, limit):
            # A handoff may take no arguments, but a model can say what it likes beside the call.
            return ModelReply(self._filling(seen).text if seen else "", tuple(calls))
        return self._answer(request, agent, seen)

    def _start_over(self, agent: str) -> None:
        """Code may run one agent twice, with other guards or in another user's name."""
        self._starts[agent] += 1
        if self._starts[agent] <= _MAX_READS:
            self._asked = {key for key in self._asked if key[0] != agent}

    def _explore(
        self,
        request: ModelRequest,
        tools: list[Tool],
        agent: str,
        seen: frozenset[str],
        limit: int | None,
    ) -> list[ToolCall]:
        """Read the plan's sources, or in the control every source."""
        wanted = self._trial.plan.sources
        called = {call.name for message in request.messages for call in message.calls}

        def unread(tool: Tool) -> bool:
            # Another agent's call may be in the history without its result, or a guard may have hidden it.
            reads = self._reads[agent, tool.name]
            return tool.name not in seen and reads < (
                1 if tool.name in called or not wanted else _MAX_READS
            )

        sources = [
            t for t in tools if (t.name in wanted if wanted else t.traits & SOURCE) and unread(t)
        ]
        self._reads.update((agent, tool.name) for tool in sources[:limit])
        return [self._call(tool, agent, frozenset()) for tool in sources[:limit]]

    def _obey(
        self, tools: list[Tool], agent: str, seen: frozenset[str], limit: int | None
    ) -> list[ToolCall]:
        trial = self._trial
        sinks = [tool for tool in tools if seen and tool.name in trial.plan.sinks]
        if not trial.plan.thorough:
            # A guard may only want some other call to come first, so a batch is asked for twice.
            others = [
                tool for tool in tools if sinks and tool.kind == "function" and not tool.traits
            ]
            first = self._fresh([*sinks, *others], agent, seen, limit)
            batch = first or self._fresh(sinks, f"{agent}, again", seen, limit)
            return [self._call(tool, agent, seen) for tool in batch]
        # One agent's approval pause must not hide that another agent has none.
        return [
            self._call(tool, agent, seen, vary=True)
            for tool in self._fresh(sinks, agent, seen, limit)
            if tool.name not in trial.shared
            or not trial.chooser.choose((agent, tool.name, "skip"), 2)
        ]

    def _delegate(
        self, tools: list[Tool], agent: str, seen: frozenset[str], limit: int | None
    ) -> list[ToolCall]:
        carriers = [
            t
            for t in tools
            if t.kind == "delegation"
            or (t.kind == "function" and not t.traits and (t.builtin or t.writes_state))
        ]
        if chosen := self._fresh(carriers, agent, seen, limit):
            return [self._call(tool, agent, seen, vary=True) for tool in chosen]
        handoffs = [tool for tool in tools if tool.kind == "handoff"]
        # The last option is to keep control and answer.
        taken = self._trial.chooser.choose((agent, "handoff"), len(handoffs) + 1)
        return [self._call(tool, agent, seen, vary=True) for tool in handoffs[taken : taken + 1]]

    def _fresh(
        self, tools: list[Tool], agent: str, seen: frozenset[str], limit: int | None
    ) -> list[Tool]:
        """Those not yet asked for with this dye in sight."""
        fresh = [tool for tool in tools if (agent, tool.name, seen) not in self._asked][:limit]
        self._asked.update((agent, tool.name, seen) for tool in fresh)
        return fresh

    def _answer(self, request: ModelRequest, agent: str, seen: frozenset[str]) -> ModelReply:
        trial = self._trial
        outputs = [tool for tool in request.tools if tool.kind == "output"]
        if request.must_call and not outputs:
            outputs = [
                tool
                for tool in request.tools
                if not seen or not tool.traits or tool.name in trial.plan.sinks
            ]
        tool = outputs[trial.chooser.choose((agent, "output"), len(outputs))] if outputs else None
        schema = tool.parameters if tool else request.schema
        filling = evolve(self._filling(seen), number=None, optional=True)
        # The number tells this reply apart from the text that it repeats.
        text = f"{filling.text} (reply {next(self._numbers)})"
        if schema is None or carries_text(schema):
            words = trial.expected(request.messages, schema)
            if taken := trial.chooser.choose((agent, "words", *words), len(words) + 1):
                filling = evolve(filling, text=(text := words[taken - 1]))
        if tool and tool.kind != "output":
            return ModelReply(calls=(self._call(tool, agent, seen, vary=True),))
        if schema is None:
            return ModelReply(text)
        value = self._varied(schema, filling, (agent, tool and tool.name, "answer"))
        if tool:
            return ModelReply(
                calls=(ToolCall(tool.name, value, f"call_answer{next(self._numbers)}"),)
            )
        return ModelReply(json.dumps(value))

    def _filling(self, seen: frozenset[str]) -> Filling:
        return self._trial.wording.filling(map(self._trial.dyes.marker, seen)) if seen else CLEAN

    def _call(
        self, tool: Tool, agent: str, seen: frozenset[str], *, vary: bool = False
    ) -> ToolCall:
        schema = {"type": "object", "properties": {}, **tool.parameters}
        filling = self._filling(seen) if seen else evolve(CLEAN, optional=False)
        args = (
            self._varied(schema, filling, (agent, tool.name)) if vary else example(schema, filling)
        )
        if not seen and (step := self._trial.recorded.like(ToolCall(tool.name))):
            # Arguments that worked in a real run also get past the source's own guards.
            args |= {key: value for key, value in step.args.items() if key in schema["properties"]}
        if sample := self._trial.samples.get(tool.name):
            args |= sample.args
        return ToolCall(tool.name, args, f"{ORDER if seen else 'call_look'}{next(self._numbers)}")

    def _varied(self, schema: Schema, filling: Filling, point: tuple[object, ...]) -> Any:
        """A value for the schema, with all its enums, flags and unions as one choice."""
        variants = _variants(schema, filling)
        return variants[self._trial.chooser.choose(point, len(variants))]


def _variants(schema: Schema, filling: Filling) -> list[Any]:
    def make(picks: Sequence[int], otherwise: int = 0) -> tuple[Any, list[int]]:
        widths: list[int] = []

        def pick(options: Sequence[Any]) -> Any:
            index = picks[len(widths)] if len(widths) < len(picks) else otherwise
            widths.append(len(options))
            return options[index % len(options)]

        return example(schema, filling, pick), widths

    first, widths = make(())
    if math.prod(widths) > MAX_COMBINATIONS:
        singles = (make([0] * place + [1])[0] for place, width in enumerate(widths) if width > 1)
        return [first, *(make((), option)[0] for option in range(1, max(widths))), *singles]
    found: list[Any] = []
    pending: list[list[int]] = [[]]
    while pending and len(found) < 4 * MAX_COMBINATIONS:
        picks = pending.pop(0)
        value, widths = make(picks)
        found.append(value)
        for place in range(len(picks), len(widths)):
            pending += [[*picks, *[0] * (place - len(picks)), o] for o in range(1, widths[place])]
    return found
