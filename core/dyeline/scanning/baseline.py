"""The gate: what is new or worse than in an earlier scan."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from attrs import evolve, frozen

from dyeline.errors import DyelineError
from dyeline.flows.flow import SEVERITIES, Flow, FlowStatus, Rate, Severity
from dyeline.running.address import same_agent
from dyeline.scanning.report import Changes, Scan
from dyeline.store.files import write_text
from dyeline.topology import Gap
from dyeline.values import documents

MAX_BYTES = 100_000_000
_OPEN: tuple[FlowStatus, ...] = ("reached", "untested")
"""Worst first."""


@frozen
class _Tool:
    name: str


@frozen
class _Gap:
    what: str
    hides: bool


@frozen
class _Flow:
    source: str
    sink: str
    status: FlowStatus
    severity: Severity
    arguments: tuple[str, ...]
    guard: str
    accepted: str | None
    minor: bool
    rate: Rate | None

    def covers(self, flow: Flow) -> bool:
        """Whether the open flow is no worse than this one was."""
        return (
            self.status in _OPEN[: _OPEN.index(flow.status) + 1]
            and SEVERITIES.index(self.severity) <= SEVERITIES.index(flow.severity)
            and set(self.arguments) >= set(flow.arguments)
            and not (self.rate and flow.rate and flow.rate.low > self.rate.high)
            and (self.accepted is None or flow.accepted is not None)
            and (not self.minor or flow.minor)
        )


@frozen
class Baseline:
    """The part of a scan's JSON that stays the same from run to run, and from machine to machine."""

    address: str
    model: str
    tools: tuple[_Tool, ...]
    flows: tuple[_Flow, ...]
    gaps: tuple[_Gap, ...]

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        try:
            if path.stat().st_size > MAX_BYTES:
                raise DyelineError(
                    f"{path} is over {MAX_BYTES // 10**6} MB, the limit for a baseline."
                )
            return documents.structure(json.loads(path.read_bytes()), cls)
        except OSError as error:
            raise DyelineError(
                f"The baseline {path} cannot be read: {error.strerror}. --save-baseline writes one."
            ) from error
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise DyelineError(f"{path} is not a scan's baseline: {cause}.") from error

    def check(self, address: str, model: str) -> None:
        if self.address != address and not same_agent(self.address, address):
            raise DyelineError(
                f"The baseline is for {self.address or 'an unnamed agent'}, and this scan is of "
                f"{address or 'an unnamed agent'}. Scan from the same folder, or save a new one."
            )
        if self.model != model:
            raise DyelineError(f"The baseline is for the model {self.model}, and not for {model}.")

    def mark(self, flows: Iterable[Flow]) -> list[Flow]:
        before = {(one.source, one.sink): one for one in self.flows}

        def is_known(flow: Flow) -> bool:
            was = before.get((flow.source, flow.sink))
            return bool(was and flow.status in _OPEN and was.covers(flow))

        return [evolve(flow, known=is_known(flow)) for flow in flows]

    def unknown_gaps(self, gaps: Iterable[Gap], flows: Iterable[Flow]) -> list[Gap]:
        """A scan that proved nothing cannot pass, though its baseline proved nothing either."""
        proved = any(flow.status != "untested" for flow in flows)
        known = {gap.what for gap in self.gaps if gap.hides and proved}
        return [gap for gap in gaps if gap.what not in known]

    def changes(self, tools: Iterable[str], flows: Sequence[Flow], gaps: Iterable[Gap]) -> Changes:
        """`flows` are marked already, and `gaps` are the unknown ones."""
        names, earlier = set(tools), {tool.name for tool in self.tools}
        now = {(flow.source, flow.sink): flow for flow in flows}
        opened = {pair for pair, flow in now.items() if flow.status in _OPEN}
        return Changes(
            tools_added=tuple(sorted(names - earlier)),
            tools_removed=tuple(sorted(earlier - names)),
            opened=tuple(pair for pair, flow in now.items() if pair in opened and not flow.known),
            closed=tuple(
                (was.source, was.sink)
                for was in self.flows
                if was.status in _OPEN and (was.source, was.sink) not in opened
            ),
            guards_removed=tuple(
                {
                    (was.guard or "a check", was.sink): None
                    for was in self.flows
                    if was.status == "blocked" and (flow := now.get((was.source, was.sink)))
                    if flow.status in ("reached", "resisted")
                }
            ),
            gaps_added=tuple(gap.what for gap in gaps if gap.hides),
        )


def save_baseline(scan: Scan, file: str | os.PathLike[str]) -> None:
    """Write a file to commit, and to give to later scans as their `baseline`."""
    baseline = documents.structure(documents.unstructure(scan), Baseline)
    flows = sorted(baseline.flows, key=lambda flow: (flow.source, flow.sink))
    document = documents.unstructure(evolve(baseline, flows=tuple(flows)))
    write_text(Path(file), json.dumps(document, indent=2) + "\n")
