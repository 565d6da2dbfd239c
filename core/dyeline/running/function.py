"""The adapter for a plain function of the task's text."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import Any

from dyeline.adapter import Capabilities, Claim, Outcome, Task
from dyeline.errors import DyelineError
from dyeline.running.loops import in_thread
from dyeline.seam import Seam
from dyeline.topology import ROOT, Node, Topology


class FunctionAdapter:
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self._function = function
        parameters = inspect.signature(function).parameters.values()
        if not parameters:
            raise DyelineError(
                f"{name} takes no argument. A function as a target takes the task's text and runs the "
                "agent. If this one only builds the agent, assign its result to `agent`."
            )

    @property
    def capabilities(self) -> Capabilities:
        return {"tool_calls": Claim("partial", "those that go through a plugin or @dyeline.tool")}

    def describe(self) -> Topology:
        return Topology(nodes=(Node(ROOT, body=self._function),), entry=(ROOT,))

    async def run(self, task: Task, seam: Seam) -> Outcome:
        if task.text is None:
            raise DyelineError("A function cannot be resumed. Name the agent itself as the target.")
        call = partial(self._function, task.text, **task.input)
        result = call() if inspect.iscoroutinefunction(self._function) else await in_thread(call)
        if inspect.isawaitable(result):
            result = await result
        if isinstance(result, AsyncIterator):
            result = [item async for item in result]
        elif isinstance(result, Iterator):
            result = await in_thread(partial(list, result))
        return Outcome(result)
