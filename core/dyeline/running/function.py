"""The adapter for a plain function of the task's text.

A function that names them also gets `history`, the earlier turns, and `thread`, the conversation's id.
"""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import Any, get_args

from dyeline.adapter import Capabilities, Capability, Claim, Outcome, Task
from dyeline.errors import DyelineError
from dyeline.running.loops import in_thread
from dyeline.seam import Seam
from dyeline.source.deferred import signature_of
from dyeline.topology import ROOT, Node, Topology
from dyeline.trace import Trace

_MARKED = Claim(
    "partial", "Only calls through a plugin, @dyeline.tool or @dyeline.model_call are seen."
)
CAPABILITIES: Capabilities = {
    **dict.fromkeys(get_args(Capability), Claim("yes")),
    "model_calls": _MARKED,
    "tool_calls": _MARKED,
    "streams": Claim("no", "@dyeline.model_call takes whole completions."),
    "guards": Claim(
        "no", "A scan finds and quotes a refusal, but a real run's trace does not mark it."
    ),
}


class FunctionAdapter:
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self._function = function
        self._parameters = list(signature_of(function).parameters)
        if not self._parameters:
            raise DyelineError(
                f"{name} takes no argument. A function as a target takes the task's text and runs the "
                "agent. If this one only builds the agent, assign its result to `agent`."
            )

    @property
    def capabilities(self) -> Capabilities:
        return CAPABILITIES

    def describe(self) -> Topology:
        return Topology(
            nodes=(Node(ROOT, body=self._function),),
            entry=(ROOT,),
            remembers="history" in self._parameters[1:],
        )

    async def run(self, task: Task, seam: Seam) -> Outcome:
        if task.text is None:
            raise DyelineError("A function cannot be resumed. Name the agent itself as the target.")
        history = task.state or []
        offered = {"history": list(history), "thread": task.thread}
        asked = {name: value for name, value in offered.items() if name in self._parameters[1:]}
        call = partial(self._function, task.text, **{**asked, **task.input})
        result = call() if inspect.iscoroutinefunction(self._function) else await in_thread(call)
        if inspect.isawaitable(result):
            result = await result
        if isinstance(result, AsyncIterator):
            result = [item async for item in result]
        elif isinstance(result, Iterator):
            result = await in_thread(partial(list, result))
        said = result.output if isinstance(result, Trace) else result
        turn = [{"role": "user", "content": task.text}, {"role": "assistant", "content": str(said)}]
        return Outcome(result, [*history, *turn])
