"""Which run of the SDK, and which of its agents, the current code belongs to."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from agents import (
    InputGuardrailTripwireTriggered,
    OutputGuardrailTripwireTriggered,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrailTripwireTriggered,
    UserError,
)
from attrs import define, field

from dyeline import Seam
from dyeline.kit import is_tripwire, setting
from dyeline_openai_agents.context import doubt
from dyeline_openai_agents.team import AnyAgent, Team

TRIPWIRES = (
    InputGuardrailTripwireTriggered,
    OutputGuardrailTripwireTriggered,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrailTripwireTriggered,
)


@define
class Run:
    """One call of `Runner`."""

    team: Team
    context: object = None
    hooks: Any = None
    tools: dict[str, Any] = field(factory=dict)
    """In an experiment: those of the current turn, by name."""
    checking: int = 0
    """The input guardrails that have started and not passed."""
    began: bool = False
    """A model has been asked."""
    refused: bool = False
    """An input guardrail has tripped."""


RUN: ContextVar[Run | None] = ContextVar("run", default=None)
TURN: ContextVar[Run | None] = ContextVar("turn", default=None)
"""The same run, once one of its agents has been entered."""


@contextmanager
def within(seam: Seam, agent: AnyAgent) -> Iterator[Run]:
    """Attribute the block to the agent, and note a crash in it, which a parent agent would swallow."""
    run = RUN.get() or Run(Team(agent))
    if TURN.get() is run:
        yield run
        return
    admit(seam, run, agent)
    with setting(TURN, run), seam.within(run.team.name(agent)), Watch(seam):
        yield run


def admit(seam: Seam, run: Run, agent: AnyAgent) -> None:
    """Take in an agent that a hand-made handoff came up with."""
    if agent not in run.team:
        run.team.add(agent)
        if seam.experiment:
            seam.meet(agent)


@define
class Watch:
    """Notes the error that ends a block."""

    _seam: Seam

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is not None:
            note_error(self._seam, error)


def note_error(seam: Seam, error: BaseException) -> None:
    """Tell an experiment, once, whether this was a refusal or a crash."""
    if not (seam.experiment and isinstance(error, Exception)) or "_dyeline_noted" in vars(error):
        return
    vars(error)["_dyeline_noted"] = True
    # The SDK wraps what a tool's hook or guardrail raises.
    cause = error.__cause__ if type(error) is UserError else error
    if cause and is_tripwire(cause) and (cause is not error or type(cause) is PermissionError):
        seam.tripwires.add(type(error))
        refuse(seam, type(cause).__name__, str(cause), "", _call_guards())
    elif not isinstance(error, TRIPWIRES):
        seam.guard("crash", "failed", f"{type(error).__name__}: {error}")


def refuse(seam: Seam, name: str, detail: Any, tool: str, guards: Iterable[Any]) -> None:
    """Note a refusal by one of these guards."""
    if not note_doubt(seam, tool, guards):
        seam.guard(name, "refused", detail, tool)


def note_doubt(seam: Seam, tool: str, guards: Iterable[Any]) -> bool:
    run = RUN.get()
    if why := run and doubt(seam, run.team.members[0].name, guards, run.context):
        seam.guard("context", "invalid", why, tool)
    return bool(why)


def _call_guards() -> Iterator[Any]:
    """The code that can stop a call of this turn by raising."""
    if run := RUN.get():
        for hooks in (run.hooks, *(agent.hooks for agent in run.team.members)):
            yield getattr(hooks, "on_tool_start", None)
        for tool in run.tools.values():
            yield from getattr(tool, "tool_input_guardrails", None) or ()
