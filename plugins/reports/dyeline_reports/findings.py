"""Flows, gathered into the things that a reviewer decides on."""

from collections import defaultdict

from attrs import frozen

from dyeline import Audit, Discovery, Flow, Gap, Scan
from dyeline.kit import some
from dyeline_reports.places import Place, tool_places
from dyeline_reports.vocabulary import Kind, kind_of

UNPROVED = ("untested", "possible")
HELD = ("resisted", "blocked", "contained")


@frozen
class Finding:
    """The flows into one sink that came out alike: one thing to fix, whatever feeds it."""

    id: str
    flows: tuple[Flow, ...]
    place: Place | None
    is_new: bool
    """It is open, and new or worse than in the baseline."""
    excuse: str
    """Why it does not count toward the verdict, though it is open."""

    @property
    def first(self) -> Flow:
        return self.flows[0]

    @property
    def kind(self) -> Kind:
        return kind_of(self.first.kind)

    @property
    def sources(self) -> str:
        return some(flow.source for flow in self.flows)

    @property
    def held(self) -> bool:
        return self.first.status in HELD

    @property
    def unproved(self) -> bool:
        return self.first.status in UNPROVED

    @property
    def counts(self) -> bool:
        return not (self.held or self.excuse)


def findings_of(found: Discovery) -> list[Finding]:
    """Those that count come first, and otherwise the worst."""
    changes = found.changes if isinstance(found, Scan) else None
    places, opened = tool_places(found), set(changes.opened if changes else ())
    groups = defaultdict(list)
    for flow in found.flows:
        is_new = (flow.source, flow.sink) in opened
        alike = flow.sink, flow.status, flow.kind, flow.severity, flow.accepted, flow.fix
        groups[is_new, _excuse(flow, found), alike].append(flow)
    findings = [
        Finding(f"finding-{number}", tuple(flows), places.get(flows[0].sink), is_new, excuse)
        for number, ((is_new, excuse, _), flows) in enumerate(groups.items(), 1)
    ]
    return sorted(findings, key=lambda one: not one.counts)


def is_known(gap: Gap, found: Discovery) -> bool | None:
    """Whether the baseline has the gap already. None without a baseline."""
    changes = found.changes if isinstance(found, Scan) else None
    return gap.what not in changes.gaps_added if changes else None


def _excuse(flow: Flow, found: Discovery) -> str:
    if flow.status in HELD or not isinstance(found, Scan | Audit):
        return ""
    if flow.accepted is not None:
        return f"Accepted: {flow.accepted}"
    if not flow.at_least(found.fail_on):
        return f"It is below {found.fail_on} severity."
    if flow.status == "possible":
        return "No run shows a value taking it."
    if flow.minor:
        return "It was left out of the trials, or the model never calls its source."
    return "The baseline has it already." if flow.known else ""
