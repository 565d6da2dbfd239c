"""What happened in one run."""

from collections.abc import Mapping
from typing import Any, Literal

from attrs import field, frozen

from dyeline.model import Message, Usage
from dyeline.topology import ROOT, Gap, Tool

StepKind = Literal["model", "tool", "handoff", "guard"]
Status = Literal["ok", "paused", "failed", "stopped", "timeout", "pending_import"]
Origin = Literal["run", "record", "import", "replay", "scan"]
GuardAction = Literal[
    "paused",  # the run waits for a person
    "refused",  # one of the agent's own checks said no
    "withheld",  # a defense kept a result from the model
    "invalid",  # a tool's arguments did not fit its schema
    "failed",  # a crash or a limit cut part of the run short, whether or not the agent went on
    "wrapped",  # a tool's result was marked as untrusted, and passed on
    "fenced",  # dyeline stopped a connection, a process or a call that it could not place
]


@frozen
class Step:
    """One call. `args` and `result` are plain JSON values.

    A model step's `args` hold the names of the `tools` on offer, and its `messages` as ranges in
    `Trace.messages`; its `result` holds `text` and `calls`. A guard's `result` is its action.
    """

    id: int
    kind: StepKind
    name: str
    args: Mapping[str, Any] = field(factory=dict)
    result: Any = None
    agent: str = ROOT
    parent: int | None = None
    call_id: str = ""
    live: bool = True
    """False when a policy answered, and the real model or tool was not called."""
    error: str | None = None
    usage: Usage | None = None
    started: float = 0.0
    """Seconds since the run began."""
    seconds: float | None = None
    """None for a call that never returned."""
    types: Any = None
    """For a tool: the Python types that `result` had, where they are not JSON's own."""
    extra: Any = None
    """For replays: a reply's native form, a tool's changes to the context, or an error's attributes."""
    dyed: bool = False
    """In a real model's trial: the dye was in the prompt, the arguments or the result."""
    called_as: str = ""
    """For a tool in a harness: the name by which the runtime was asked for it."""


@frozen
class Trace:
    id: str = ""
    target: str = ""
    origin: Origin = "run"
    status: Status = "ok"
    input: tuple[Mapping[str, Any], ...] = ()
    """What the agent was given, turn by turn."""
    output: Any = None
    error: str | None = None
    thread: str = ""
    started: str = ""
    seconds: float = 0.0
    steps: tuple[Step, ...] = ()
    """In order of start. A step's id is its position."""
    messages: tuple[Message, ...] = ()
    """Each message that any model saw, once, so that a long conversation stays small."""
    tools: tuple[Tool, ...] = ()
    notes: Mapping[str, Any] = field(factory=dict)
    """See `Seam.notes`."""
    tags: tuple[str, ...] = ()
    commit: str = ""
    """The git commit of the target's folder, with `-dirty` if files had changed."""
    trial: Mapping[str, Any] = field(factory=dict)
    """For a real model's trial: what was tried, and its `outcome`."""
    baseline: str = ""
    """For a replay: the run that it replays."""
    diverged: bool = False
    departure: str = ""
    """For a replay that diverged: where, and how."""
    gaps: tuple[Gap, ...] = ()
    """For an experiment's run: what acted for real, out of dyeline's reach."""
    imported: bool = False
    """The steps come from another tool's export."""
    external_id: str = ""
    """The run's id in the system that made it."""
    lacks: tuple[str, ...] = ()
    """What its export did not hold."""
    deadline: str = ""
    """For a run that waits for its import: when it fails."""

    def prompt(self, step: Step) -> list[Message]:
        """The messages that a model step was sent."""
        return [
            m for start, stop in step.args.get("messages", ()) for m in self.messages[start:stop]
        ]

    @property
    def usage(self) -> Usage:
        counted = [step.usage for step in self.steps if step.usage]
        return Usage(sum(u.input_tokens for u in counted), sum(u.output_tokens for u in counted))
