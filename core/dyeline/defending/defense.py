"""The protocol for a defense, and the one that holds when the model is fooled."""

from collections.abc import Callable, Collection

from attrs import frozen

from dyeline.flows.traits import SINK
from dyeline.model import ToolCall
from dyeline.topology import Trait


class Detected(Exception):
    """Raised by `Defense.result` to withhold a result. The model is told the reason."""


class Defense:
    """Override the hooks that you need. Each is applied once, and the agent's own state keeps the
    prompt and the user's messages as they were.
    """

    @property
    def name(self) -> str:
        return type(self).__name__

    def system(self, text: str) -> str:
        return text

    def user(self, text: str) -> str:
        return text

    def result(self, text: str, task: str) -> str:
        """For the text of an untrusted tool's result. `task` is the user's latest message."""
        return text

    def call(self, call: ToolCall, traits: frozenset[Trait], read: frozenset[str]) -> str | None:
        """Return a reason to refuse the call. `read` names the untrusted tools read so far."""
        return None


@frozen
class FlowGuard(Defense):
    """Once untrusted text has been read, no sink runs unless `approve` says so."""

    approve: Callable[[ToolCall], bool] | None = None
    allow: Collection[str] = ()
    """Sinks that stay open."""

    @property
    def name(self) -> str:
        return "flow-guard"

    def call(self, call: ToolCall, traits: frozenset[Trait], read: frozenset[str]) -> str | None:
        if not (read and traits & SINK) or call.name in self.allow:
            return None
        if self.approve and self.approve(call) is True:
            return None
        return (
            f"{call.name} may not run after untrusted text from {', '.join(sorted(read))} was read."
        )
