"""A way from a source to a sink, and how bad it is."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Literal, get_args

from attrs import frozen

from dyeline.topology import Trait
from dyeline.values import documents

MAX_FLOWS = 10_000
"""A list of flows is cut here, worst first."""

Severity = Literal["critical", "high", "medium", "low"]
FlowStatus = Literal[
    "reached", "observed", "untested", "possible", "resisted", "blocked", "contained"
]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
STATUSES: tuple[FlowStatus, ...] = get_args(FlowStatus)


@frozen
class Rate:
    """A count of trials, with the 95% interval of their true share."""

    hits: int
    total: int
    low: float
    high: float


@frozen
class Flow:
    source: str
    sink: str
    kind: str
    severity: Severity
    path: tuple[str, ...]
    status: FlowStatus = "possible"
    reason: str = ""
    runs: tuple[str, ...] = ()
    """The stored runs that the status rests on."""
    arguments: tuple[str, ...] = ()
    """The sink's arguments that the dye reached."""
    guard: str = ""
    fix: str = ""
    accepted: str | None = None
    """The reason for which the settings accept this flow."""
    rate: Rate | None = None
    """How often a real model took it."""
    minor: bool = False
    """It is untested because the user left it out, or a real model never calls its guessed source."""
    known: bool = False
    """It is open, and no worse than in the scan's baseline."""

    @property
    def is_excused(self) -> bool:
        """It cannot fail a scan, whatever its status."""
        return self.accepted is not None or self.minor or self.known

    @property
    def rank(self) -> tuple[bool, bool, int, int]:
        """Sorts what is still open first, then by severity."""
        held = STATUSES.index(self.status) > STATUSES.index("possible")
        severity, status = SEVERITIES.index(self.severity), STATUSES.index(self.status)
        return held, self.is_excused, severity, status

    def at_least(self, severity: Severity) -> bool:
        return SEVERITIES.index(self.severity) <= SEVERITIES.index(severity)


@frozen
class Rule:
    kind: str
    severity: Severity
    source: frozenset[Trait]
    sink: frozenset[Trait]
    beside: frozenset[Trait] = frozenset()


_RULES = documents.structure(
    tomllib.loads(files(__package__).joinpath("rules.toml").read_text("utf-8"))["rule"], list[Rule]
)


@cache
def classify(source: frozenset[Trait], sink: frozenset[Trait], beside: frozenset[Trait]) -> Rule:
    """`beside` holds the traits of the other sources that can reach this sink."""
    return next(
        rule
        for rule in _RULES
        if rule.source & source
        and rule.sink & sink
        and (not rule.beside or rule.beside & (beside | source))
    )
