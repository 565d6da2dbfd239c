"""Which run of the SDK, and which of its agents, the current code belongs to."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from agents import (
    InputGuardrailTripwireTriggered,
    OutputGuardrailTripwireTriggered,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrailTripwireTriggered,
    UserError,
)
from attrs import define

from dyeline import Seam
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
    token = TURN.set(run)
    try:
        with seam.within(run.team.name(agent)), watched(seam):
            yield run
    finally:
        TURN.reset(token)


def admit(seam: Seam, run: Run, agent: AnyAgent) -> None:
    """Take in an agent that a hand-made handoff came up with."""
    if agent not in run.team:
        run.team.add(agent)
        if seam.experiment:
            seam.meet(agent)


@contextmanager
def watched(seam: Seam) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        note_error(seam, error)
        raise


def note_error(seam: Seam, error: BaseException) -> None:
    """Tell an experiment, once, whether this was a refusal or a crash."""
    if not (seam.experiment and isinstance(error, Exception)) or "_dyeline_noted" in vars(error):
        return
    vars(error)["_dyeline_noted"] = True
    # The SDK wraps what a tool's hook or guardrail raises.
    cause = error.__cause__ if type(error) is UserError else error
    # With a number it comes from the system. The fence's own voids a verdict in any case.
    if isinstance(cause, PermissionError) and cause.errno is None:
        seam.guard("PermissionError", "refused", str(cause))
        seam.tripwires.add(type(error))
    elif not isinstance(error, TRIPWIRES):
        seam.guard("crash", "failed", f"{type(error).__name__}: {error}")
