"""A model call, in values that belong to no framework."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol

from attrs import field, frozen

from dyeline.topology import Schema, Tool


@frozen
class ToolCall:
    name: str
    args: Mapping[str, Any] = field(factory=dict, hash=False)
    id: str = ""


@frozen
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    """For a tool's message: the call that it answers."""


@frozen
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0


@frozen
class ModelRequest:
    model: str
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    schema: Schema | None = None
    """Set when the reply's text must be JSON of this shape."""
    must_call: bool = False
    parallel: bool = True
    """One reply may hold several tool calls."""
    settings: Mapping[str, Any] = field(factory=dict)
    """Parameters, such as `temperature`, that a policy sets on top of the agent's own."""


@frozen
class ModelReply:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    usage: Usage | None = None
    native: Any = field(default=None, eq=False)
    """The adapter's own form of it, in plain values, if there is more to it than text and calls."""


class Model(Protocol):
    """A provider's model, which can stand in for an agent's own on any framework."""

    @property
    def name(self) -> str: ...

    def complete(self, request: ModelRequest) -> ModelReply:
        """Blocks, and may be called from several threads at once."""
