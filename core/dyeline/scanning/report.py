"""What `discover` and `scan` give back."""

from collections.abc import Mapping
from typing import Any

from attrs import frozen

from dyeline.flows.flow import Flow, Severity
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

    @property
    def passed(self) -> bool:
        return self.exit_code == 0
