"""The steps of a run in progress."""

from collections.abc import Sequence
from threading import Lock
from time import perf_counter
from typing import Any

from attrs import evolve

from dyeline.errors import explain
from dyeline.model import Message, ModelRequest
from dyeline.scope import SCOPE
from dyeline.topology import Tool
from dyeline.trace import Step, StepKind, Trace
from dyeline.values import plain


class Journal:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.messages: dict[Message, int] = {}
        self.tools: dict[str, Tool] = {}
        self.agents: set[str] = set()
        """Every node that the run entered."""
        self._latest: tuple[Sequence[Message], list[list[int]]] = (), []
        self._began = perf_counter()
        self._lock = Lock()

    def clock(self) -> float:
        return perf_counter() - self._began

    def begin(self, kind: StepKind, name: str, args: dict[str, Any], **more: Any) -> Step:
        scope = SCOPE.get()
        more |= {"agent": scope.agent, "parent": scope.parent}
        with self._lock:
            step = Step(len(self.steps), kind, name, args, started=self.clock(), **more)
            self.steps.append(step)
        return step

    def end(self, step: Step, **outcome: Any) -> None:
        self.steps[step.id] = evolve(step, seconds=self.clock() - step.started, **outcome)

    def name_call(self, call_id: str, name: str) -> None:
        """Note the name that the latest tool step of this id, which has ended, was called by."""
        if step := next((one for one in reversed(self.steps) if one.call_id == call_id), None):
            self.steps[step.id] = evolve(step, called_as=name)

    def fail(
        self, step: Step, signals: tuple[type[BaseException], ...], error: BaseException
    ) -> None:
        if isinstance(error, signals):
            self.end(step, result={"$signal": type(error).__name__})
        else:
            # Retries and fallbacks decide by such as `status_code`.
            held = {k: v if type(v) in (str, int, bool) else None for k, v in vars(error).items()}
            self.end(step, error=explain(error), extra=held or None)

    def adopt(self, trace: Trace) -> None:
        """Add the steps of a trace that the agent made itself."""
        ids: dict[int | None, int] = {}
        for step in trace.steps:
            own = evolve(step, parent=ids.get(step.parent), seconds=step.seconds or 0.0)
            ids[step.id] = self.copy(trace, own).id
        self.tools.update((tool.name, tool) for tool in trace.tools)

    def copy(self, trace: Trace, step: Step) -> Step:
        """Add one step of another trace, under a new id."""
        args = plain(step.args)
        if step.kind == "model":
            args = {"tools": [], **args, "messages": self.ranges(trace.prompt(step))}
        with self._lock:
            step = evolve(step, id=len(self.steps), args=args, result=plain(step.result))
            self.steps.append(step)
        return step

    def begin_model(self, request: ModelRequest, *, live: bool) -> Step:
        self.tools.update((tool.name, tool) for tool in request.tools)
        args: dict[str, Any] = {
            "messages": self.ranges(request.messages),
            "tools": [tool.name for tool in request.tools],
        }
        if request.schema is not None:
            args["schema"] = request.schema
        return self.begin("model", request.model, args, live=live)

    def ranges(self, messages: Sequence[Message]) -> list[list[int]]:
        with self._lock:
            # A prompt mostly starts with the one before it, which is faster to see than to look up.
            before, known = self._latest
            if messages[: len(before)] != before:
                before, known = (), []
            ranges = [*map(list.copy, known)]
            for message in messages[len(before) :]:
                position = self.messages.setdefault(message, len(self.messages))
                if ranges and ranges[-1][1] == position:
                    ranges[-1][1] += 1
                else:
                    ranges.append([position, position + 1])
            self._latest = messages, ranges
        return ranges
