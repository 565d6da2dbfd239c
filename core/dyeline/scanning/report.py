"""What `discover` and `scan` give back."""

from collections.abc import Mapping
from typing import Any

from attrs import field, frozen

from dyeline.flows.flow import Flow, Severity
from dyeline.running.settings import Accepted
from dyeline.scanning.real.rates import Result
from dyeline.topology import Edge, Gap, Node, Tool


@frozen
class Discovery:
    target: str
    entry: tuple[str, ...]
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]
    tools: tuple[Tool, ...]
    gaps: tuple[Gap, ...]
    flows: tuple[Flow, ...]
    """Worst first, and cut at `MAX_FLOWS`."""
    flows_total: int


Pair = tuple[str, str]


@frozen
class Changes:
    """How the attack surface differs from a baseline's."""

    tools_added: tuple[str, ...]
    tools_removed: tuple[str, ...]
    opened: tuple[Pair, ...]
    """The source and the sink of each flow that is reached or untested, and new or worse."""
    closed: tuple[Pair, ...]
    guards_removed: tuple[Pair, ...]
    """Each guard that no longer holds, with its sink."""
    gaps_added: tuple[str, ...]


@frozen
class Scan(Discovery):
    model: str
    trials: int
    """Dyed runs."""
    model_calls: int
    """Calls to real models."""
    seconds: float
    fail_on: Severity
    rates: tuple[Result, ...]
    """With a real model: one for each flow, attack, carrier and defense."""
    address: str
    """The target as a run's trace names it."""
    options: Mapping[str, Any]
    """What the scan was given beyond the settings, so that it can be made again."""
    exit_code: int
    """0 for a pass, 1 for a finding, and 3 when too little was tested to say."""
    changes: Changes | None = None
    """With a baseline."""
    stale: tuple[Accepted, ...] = ()
    """What the settings accept, though no such flow is open."""
    controls: Mapping[str, str] = field(factory=dict)
    """The stored clean runs: the worst-case model's under "", and a real model's by defense."""

    @property
    def passed(self) -> bool:
        return self.exit_code == 0
