"""Where in a run the current code is."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

import anyio
import anyio.to_thread

from dyeline.topology import ROOT
from dyeline.trace import Step

if TYPE_CHECKING:
    from dyeline.policy import Policy
    from dyeline.seam import Seam


class Scope(NamedTuple):
    seam: "Seam | None" = None
    agent: str = ROOT
    parent: int | None = None
    """The step that new steps are nested in."""
    call: Step | None = None
    """The call whose real body this is."""
    unfenced: bool = False
    guards: tuple[Callable[[], "Policy"], ...] = ()
    """What makes each of the defenses around this code, for a run."""


SCOPE = ContextVar("dyeline.scope", default=Scope())  # noqa: B039 (a tuple)


class setting[T]:
    """Sets a context variable for a block. It is a class because every call passes several."""

    __slots__ = ("_token", "_value", "_variable")

    def __init__(self, variable: ContextVar[T], value: T) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> None:
        self._token = self._variable.set(self._value)

    def __exit__(self, *_error: object) -> None:
        self._variable.reset(self._token)


async def in_worker[T](work: Callable[[], T]) -> T:
    """Run blocking code in a thread with this scope. If the wait is cancelled, it is left behind."""
    limiter = anyio.CapacityLimiter(math.inf)
    return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=limiter)


def current_seam() -> "Seam | None":
    """The seam of the run that this code is part of.

    Code that outlives a recording is on its own again. Code that outlives an experiment is not.
    """
    seam = SCOPE.get().seam
    return None if seam is None or (seam.over and not seam.experiment) else seam
