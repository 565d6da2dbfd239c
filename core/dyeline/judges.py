"""The protocol for scoring a run."""

from typing import Protocol

from attrs import frozen

from dyeline.trace import Trace


@frozen
class Verdict:
    passed: bool | None
    """None when the judge could not tell, which is never a pass."""
    reason: str = ""
    evidence: tuple[int, ...] = ()
    """The ids of the steps that the verdict rests on."""


class Judge(Protocol):
    async def judge(self, trace: Trace) -> Verdict: ...
