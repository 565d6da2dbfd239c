"""The protocol that joins a framework to dyeline."""

from collections.abc import Callable, Mapping
from inspect import getattr_static, iscoroutinefunction
from typing import Any, Literal, Protocol

from attrs import field, frozen

from dyeline.errors import DyelineError
from dyeline.seam import Seam
from dyeline.topology import Topology


@frozen
class Claim:
    level: Literal["yes", "partial", "no"]
    note: str = ""


Capability = Literal[
    "model_calls",
    "tool_calls",
    "nested_calls",
    "streams",
    "usage",
    "unchanged_results",
    "source_injection",
    "sink_capture",
    "result_defense",
    "model_substitution",
    "guards",
    "isolation",
    "fails_closed",
    "turns",
    "file_text",
]
Capabilities = Mapping[Capability, Claim]
"""What an adapter says that it can do. A capability that is left out is a no."""


@frozen
class Outcome:
    output: Any = None
    state: Any = None
    """Whatever the adapter needs to go on with this conversation. It comes back in `Task.state`."""
    close: Callable[[], None] | None = None
    """Called if the conversation ends here, to let go of code that waits at a pause."""


@frozen
class Task:
    """One turn: a message from the user, or else the answer to a pause."""

    text: str | None = None
    input: Mapping[str, Any] = field(factory=dict)
    """The agent's other inputs, such as a graph's state keys."""
    answer: Any = None
    """True approves and False rejects, in any framework. Other values pass as they are."""
    thread: str = ""
    """The same for every turn of a conversation, and new for each conversation."""
    state: Any = None
    made_up: bool = False
    """A scan's own turn. Fill in the inputs that the agent needs and the user did not give, and pass
    on earlier turns only where the agent itself keeps them.
    """


PARTS = ("capabilities", "describe", "run")


class Adapter(Protocol):
    """Translates between one agent and dyeline. It holds no policy, and no state between turns.

    One that is also an async context manager is entered for the length of each verb.
    """

    @property
    def capabilities(self) -> Capabilities: ...

    def describe(self) -> Topology: ...

    async def run(self, task: Task, seam: Seam) -> Outcome:
        """Run one turn through the agent's public entry point. `seam` is also the ambient one."""


@frozen
class Framework:
    """A plugin's offer to adapt one kind of agent."""

    name: str
    accepts: Callable[[object], bool]
    """Asked about every object in a user's file, so it must be quick and import nothing."""
    adapt: Callable[[Any], Adapter]
    capabilities: Capabilities
    packages: tuple[str, ...] = ()
    """The framework's top-level packages. Using them is not taken for a side effect."""
    conformance: str = ""
    """`module:Class`, the `dyeline.testing.Conformance` that proves the capabilities."""
    entry: str = "CLI / Python"
    """How users reach the adapter."""
    runtime: Callable[[], str] | None = None
    """Names the outside program that it drives, or raises a `DyelineError` that says how to get it."""


def is_adapter(obj: object) -> bool:
    """Whether this looks like an adapter or its class, even if it lacks a part."""
    return sum(getattr_static(obj, part, None) is not None for part in PARTS) > 1


def require_parts(adapter: Any, name: str) -> None:
    for part in PARTS:
        if not hasattr(adapter, part):
            raise DyelineError(f"The adapter {name} lacks `{part}`. It needs {', '.join(PARTS)}.")
    if not iscoroutinefunction(adapter.run):
        raise DyelineError(f"The adapter {name} needs `async def run(self, task, seam)`.")
