"""Matches a replay with an imported run, whose export has its own names and its own JSON."""

import json
from functools import lru_cache

from attrs import evolve

from dyeline.model import Message, ModelRequest, ToolCall
from dyeline.running.tape import Tape
from dyeline.topology import ROOT
from dyeline.trace import Step, Trace

_MODEL = "the model"


def loosened(trace: Trace) -> Trace:
    """With no names of agents or models, and each tool's message in one spelling."""
    steps = (
        evolve(step, agent=ROOT, name=_MODEL if step.kind == "model" else step.name)
        for step in trace.steps
    )
    return evolve(trace, steps=tuple(steps), messages=tuple(map(_message, trace.messages)))


@lru_cache(maxsize=1024)
def one_spelling(text: str) -> str:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return value if type(value) is str else json.dumps(value, sort_keys=True, ensure_ascii=False)


def _message(message: Message) -> Message:
    return evolve(message, text=one_spelling(message.text)) if message.role == "tool" else message


def _request(request: ModelRequest) -> ModelRequest:
    return evolve(request, model=_MODEL, messages=tuple(map(_message, request.messages)))


class LooseTape(Tape):
    def __init__(self, trace: Trace) -> None:
        super().__init__(loosened(trace))

    def take_tool(self, call: ToolCall, agent: str) -> Step | None:
        return super().take_tool(call, ROOT)

    def take_model(self, request: ModelRequest, agent: str) -> Step | None:
        return super().take_model(_request(request), ROOT)

    def tool_miss(self, call: ToolCall, agent: str) -> str:
        return super().tool_miss(call, ROOT)

    def model_miss(self, request: ModelRequest, agent: str) -> str:
        return super().model_miss(_request(request), ROOT)

    def _why_not(self, step: Step, agent: str) -> str:
        if step.seconds is None:
            return "the export does not hold its result"
        return super()._why_not(step, agent)
