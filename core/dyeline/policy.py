"""The protocol for deciding what happens to a call."""

from typing import Any

from attrs import frozen

from dyeline.model import Model, ModelReply, ModelRequest, ToolCall
from dyeline.topology import Tool


@frozen
class Answer:
    """A result to give in a tool's place, as a plain JSON value."""

    result: Any
    types: Any = None
    """The sketch of a recorded result's types."""
    changes: Any = None
    """What the recorded call changed in the run's context."""


@frozen
class Failure:
    """An error to raise in a call's place."""

    error: Exception
    patience: float = 0.0
    """Seconds for which an awaited call waits first, to be cancelled as the recorded one was."""


@frozen
class Refusal:
    """A guard's no. The tool's body does not run, and the agent gets the reply as its result."""

    guard: str
    reply: str


@frozen
class Consult:
    """Have this model answer the call. For a tool, its text is the result, read as JSON if it is."""

    model: Model
    request: ModelRequest


class Policy:
    """One rule about calls. Override what you need: the defaults let everything go ahead.

    A seam asks its policies in order, until one answers. They do no I/O, so they serve sync and
    async agents alike. A policy that raises refuses the call and stops the run.
    """

    def before_model(
        self, request: ModelRequest, agent: str
    ) -> ModelRequest | ModelReply | Failure | Consult:
        """Return the request to go on with, or a reply to give in the model's place."""
        return request

    def before_tool(
        self, call: ToolCall, tool: Tool, agent: str
    ) -> Tool | Answer | Failure | Consult | Refusal:
        """Return the tool to go on with, or an answer to give in its body's place."""
        return tool

    def after_tool(self, call: ToolCall, result: Any, agent: str) -> Any:
        """Return the result for the agent to see, whether the body or a policy gave it."""
        return result

    def meet(self, part: object, agent: str) -> None:
        """Hear of a graph, an agent, a tool or a piece of topology that a run came across."""
