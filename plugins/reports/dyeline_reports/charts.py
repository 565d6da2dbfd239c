"""The agent's map as boxes and links, for any of the formats to draw."""

from collections import defaultdict
from collections.abc import Sequence

from attrs import frozen

from dyeline import Discovery
from dyeline_reports.findings import Finding
from dyeline_reports.text import counted, some
from dyeline_reports.vocabulary import STATUSES

MAX_LINKS = 480
"""Mermaid refuses more than 500, and nobody can follow more."""


@frozen
class Box:
    id: str
    names: tuple[str, ...]
    """Tools that are alike share a box."""
    note: str
    finding: Finding | None = None
    is_tool: bool = True

    @property
    def label(self) -> str:
        return self.names[0] if len(self.names) == 1 else counted(len(self.names), "tool")


@frozen
class Link:
    start: str
    end: str
    finding: Finding | None = None
    conditional: bool = False


@frozen
class Chart:
    boxes: tuple[Box, ...]
    links: tuple[Link, ...]
    left_out: str = ""


def label_of(finding: Finding) -> str:
    flow = finding.first
    return f"{STATUSES[flow.status].sign} {flow.status}{', accepted' * (flow.accepted is not None)}"


def flow_chart(found: Discovery, findings: Sequence[Finding]) -> Chart:
    """Sources, then a box for each finding, then sinks. The worst findings that fit are drawn."""
    shown = findings
    while len((chart := _flows(found, shown)).links) > MAX_LINKS:
        shown = shown[: len(shown) * 3 // 4]
    rest = len(findings) - len(shown)
    return Chart(chart.boxes, chart.links, _not_drawn(rest, "more finding"))


def _flows(found: Discovery, findings: Sequence[Finding]) -> Chart:
    traits = {tool.name: ", ".join(sorted(tool.traits)) for tool in found.tools}
    feeds, alike = defaultdict(list), defaultdict(list)
    for position, finding in enumerate(findings):
        for flow in finding.flows:
            feeds[flow.source].append(position)
    for source, fed in feeds.items():
        alike[traits.get(source, ""), tuple(fed)].append(source)
    boxes, links, sinks = [], [], dict[str, str]()
    for number, ((note, positions), names) in enumerate(alike.items()):
        boxes.append(Box(f"source{number}", tuple(names), note))
        links += [Link(f"source{number}", f"flow{one}", findings[one]) for one in positions]
    for position, finding in enumerate(findings):
        flow = finding.first
        note = f"{flow.severity} {finding.kind.title.lower()}"
        boxes.append(Box(f"flow{position}", (label_of(finding),), note, finding, is_tool=False))
        sink = sinks.setdefault(flow.sink, f"sink{len(sinks)}")
        links.append(Link(f"flow{position}", sink, finding))
    boxes += [Box(box, (name,), traits.get(name, "")) for name, box in sinks.items()]
    return Chart(tuple(boxes), tuple(links))


def wiring_chart(found: Discovery) -> Chart:
    """Which node passes control to which, and which tools each one holds."""
    nodes = [node for node in found.nodes if node.role != "state"]
    ids = {node.id: f"node{number}" for number, node in enumerate(nodes)}
    boxes = [
        Box(
            ids[node.id],
            (node.id,),
            node.role.replace("_", " ") + ", entry" * (node.id in found.entry),
            is_tool=False,
        )
        for node in nodes
    ]
    links, holders = [], defaultdict(list)
    for edge in found.edges:
        if edge.kind == "uses_tool" and edge.source in ids and not edge.passive:
            holders[edge.target].append(ids[edge.source])
        elif edge.kind == "delegates_to" and len({edge.source, edge.target} & ids.keys()) == 2:
            links.append(Link(ids[edge.source], ids[edge.target], conditional=edge.conditional))
    alike, few = defaultdict(list), len(found.tools) <= 12
    for tool in found.tools:
        note = ", ".join(sorted(tool.traits)) or tool.kind
        alike[note, tuple(holders[tool.name]), tool.name * few].append(tool.name)
    for number, ((note, held_by, _), names) in enumerate(alike.items()):
        boxes.append(Box(f"tool{number}", tuple(names), note))
        links += [Link(holder, f"tool{number}") for holder in held_by]
    links = list(dict.fromkeys(links))
    rest = _not_drawn(max(0, len(links) - MAX_LINKS), "more link")
    return Chart(tuple(boxes), tuple(links[:MAX_LINKS]), rest)


def whole_chart(found: Discovery, findings: Sequence[Finding]) -> dict[str, Chart]:
    """Both charts by title, within one limit of links."""
    flows, wiring = flow_chart(found, findings), wiring_chart(found)
    if len(flows.links) + len(wiring.links) > MAX_LINKS + 20:
        wiring = Chart((), (), _not_drawn(len(wiring.links), "link"))
    return {"Flows": flows, "Wiring": wiring}


def lines_of(box: Box) -> list[str]:
    return [line for line in (some(box.names), box.note) if line]


def _not_drawn(number: int, noun: str) -> str:
    return f"Not drawn: {counted(number, noun)}." if number else ""
