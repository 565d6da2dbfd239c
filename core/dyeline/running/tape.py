"""A recorded run, from which each call takes its own step, once."""

import json
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable
from difflib import SequenceMatcher
from threading import Lock

from dyeline.model import Message, ModelReply, ModelRequest, ToolCall
from dyeline.running.likeness import Likeness, as_plain, difference, fits
from dyeline.store.history import is_signal
from dyeline.store.redaction import redact
from dyeline.store.store import redacted
from dyeline.trace import Step, Trace
from dyeline.values import plain

_MAX_COMPARED = 50


class Tape:
    """Calls match by agent, name, arguments and occurrence, and not by ids or by their order."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._likeness = Likeness(trace.started, "")
        self._queues: dict[Hashable, deque[Step]] = defaultdict(deque)
        self._unused: dict[tuple[str, str, str], dict[int, Step]] = defaultdict(dict)
        self._lock = Lock()
        # A call that paused in its body is answered by its resumption, if it had one.
        for step in sorted(trace.steps, key=is_signal):
            if step.kind in ("model", "tool") and step.seconds is not None:
                place = step.kind, step.agent, step.name
                key = place, hash(self._recorded(step))
                self._queues[key].append(step)
                if step.call_id:
                    self._queues[key, step.call_id].append(step)
                self._unused[place][step.id] = step

    def take_tool(self, call: ToolCall, agent: str) -> Step | None:
        texts = (self._likeness.of(redact(dict(call.args))),)
        return self._take(("tool", agent, call.name), texts, call.id)

    def take_model(self, request: ModelRequest, agent: str) -> Step | None:
        return self._take(
            ("model", agent, request.model), self._likeness.of_prompt(self._hidden(request))
        )

    def tool_miss(self, call: ToolCall, agent: str) -> str:
        args = redact(dict(call.args))
        text = f"{call.name}({json.dumps(args, ensure_ascii=False)[:300]}) in {agent} was not recorded."
        steps = [step for step in self.trace.steps if step.kind == "tool"]
        near = self._nearest([s for s in steps if s.name == call.name], (self._likeness.of(args),))
        if near is None:
            names = ", ".join(dict.fromkeys(step.name for step in steps))
            return f"{text} The recording calls {names or 'no tool'}."
        if near.args != args:
            return f"{text} The nearest is step {near.id}: {difference(dict(near.args), args)}."
        return f"{text} Step {near.id} is the same call, but {self._why_not(near, agent)}."

    def model_miss(self, request: ModelRequest, agent: str) -> str:
        text, messages = (
            f"This call of {request.model} in {agent} was not recorded.",
            self._hidden(request),
        )
        steps = [step for step in self.trace.steps if step.kind == "model"]
        own = [step for step in steps if step.agent == agent]
        near = self._nearest(own or steps, self._likeness.of_prompt(messages))
        if near is None:
            return f"{text} The recording has no model call."
        text, recorded = f"{text} The nearest is step {near.id}:", self.trace.prompt(near)
        for number, (old, new) in enumerate(zip(recorded, messages, strict=False)):
            if self._likeness.of_message(old) != self._likeness.of_message(new):
                return f"{text} in message {number} ({new.role}), {difference(as_plain(old), as_plain(new))}."
        if len(recorded) != len(messages):
            return f"{text} it had {len(recorded)} messages, and this has {len(messages)}."
        if near.name != request.model:
            return f"{text} the model was {near.name}."
        return f"{text} the prompt is the same, but {self._why_not(near, agent)}."

    def _why_not(self, step: Step, agent: str) -> str:
        if step.agent != agent:
            return f"it was made in {step.agent}"
        if step.seconds is None:
            return "it never returned a result"
        return "it has been used, and this call is one more"

    def _hidden(self, request: ModelRequest) -> list[Message]:
        return [one if self._likeness.knows(one) else redacted(one)[0] for one in request.messages]

    def _recorded(self, step: Step) -> tuple[str, ...]:
        if step.kind == "model":
            return self._likeness.of_prompt(self.trace.prompt(step))
        return (self._likeness.of(step.args),)

    def _take(
        self, place: tuple[str, str, str], texts: tuple[str, ...], call_id: str = ""
    ) -> Step | None:
        with self._lock:
            unused, key = self._unused[place], (place, hash(texts))
            # Equal calls side by side race for their turn, so an id that is known goes first.
            for queue in (self._queues[key, call_id], self._queues[key]):
                while queue:
                    if step := unused.pop(queue.popleft().id, None):
                        return step
            # A credential that the recording hides may be there now in a form that is not hidden.
            for step, _ in zip(unused.values(), range(_MAX_COMPARED), strict=False):
                recorded = self._recorded(step)
                if len(recorded) == len(texts) and all(map(fits, recorded, texts)):
                    return unused.pop(step.id)
        return None

    def _nearest(self, steps: Iterable[Step], texts: tuple[str, ...]) -> Step | None:
        def is_used(step: Step) -> bool:
            return step.id not in self._unused[step.kind, step.agent, step.name]

        def closeness(step: Step) -> tuple[bool, float, float]:
            recorded = self._recorded(step)
            alike = SequenceMatcher(None, "".join(recorded)[-2000:], "".join(texts)[-2000:])
            return recorded == texts, -abs(len(recorded) - len(texts)), alike.quick_ratio()

        return max(sorted(steps, key=is_used)[:_MAX_COMPARED], key=closeness, default=None)


def recorded_reply(step: Step, native: object = None) -> ModelReply:
    calls = (ToolCall(one["name"], plain(one["args"]), one["id"]) for one in step.result["calls"])
    return ModelReply(step.result["text"], tuple(calls), step.usage, plain(native))
