"""The part of an experiment that holds outside its runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from attrs import define, field

from dyeline.errors import Stopped
from dyeline.identities import Identities
from dyeline.scope import SCOPE, setting


@define(eq=False)
class Lockdown:
    everywhere: bool = False
    """It holds for the whole process and until its end, and not only for the agent's code."""
    hosts: set[str] = field(factory=set)
    tools: Identities[bool] = field(factory=Identities)
    """The target's own tools."""
    refusals: dict[str, None] = field(factory=dict)
    busy: dict[object, object] = field(factory=dict)
    """The threads and pool work that the agent started and that have not ended, with their seams."""

    def is_busy(self, seam: object) -> bool:
        return any(owner is seam for owner in list(self.busy.values()))

    def note(self, refusal: str) -> None:
        self.refusals[refusal] = None
        if seam := SCOPE.get().seam:
            seam.guard("fence", "fenced", refusal)

    @contextmanager
    def enforced(self) -> Iterator[None]:
        _active.append(self)
        try:
            with setting(LOCKDOWN, self):
                yield
        finally:
            if not self.everywhere:
                _active.remove(self)


LOCKDOWN: ContextVar[Lockdown | None] = ContextVar("dyeline.lockdown", default=None)
_active: list[Lockdown] = []


def current_lockdown() -> Lockdown | None:
    return LOCKDOWN.get() or next((one for one in _active if one.everywhere), None)


def refuse_stray(tool: object) -> None:
    """Stop a tool that was called with no run, if an experiment answers for it."""
    lockdown = current_lockdown() or next((one for one in _active if one.tools.get(tool)), None)
    if lockdown:
        name = getattr(tool, "name", None) or getattr(tool, "__name__", type(tool).__name__)
        lockdown.note(f"a call to the tool {name} from outside any run")
        raise Stopped(f"dyeline refused a call to the tool {name} from outside any run")
