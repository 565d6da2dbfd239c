"""The agent's map as boxes and links, for any of the formats to draw."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from attrs import evolve, frozen

from dyeline import Discovery, Tool
from dyeline.kit import brief, counted, some
from dyeline_reports.findings import Finding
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
        more = f" +{len(self.names) - 1:,}" * (len(self.names) > 1)
        return brief(self.names[0], 25 - len(more)) + more


@frozen
class Link:
    start: str
    end: str
    finding: Finding | None = None
    conditional: bool = False
    stopped: bool = False
    """The dye did not come this far."""


@frozen
class Chart:
    boxes: tuple[Box, ...]
    links: tuple[Link, ...]
    left_out: str = ""


def _label(finding: Finding) -> str:
    flow = finding.first
    return f"{STATUSES[flow.status].sign} {flow.status}{', accepted' * (flow.accepted is not None)}"


def flow_chart(found: Discovery, findings: Sequence[Finding]) -> Chart:
    """Sources, then a box for each finding, then sinks. The worst findings that fit are drawn."""
    traits, shown = {tool.name: _traits(tool) for tool in found.tools}, findings
    while len((chart := _flows(traits, shown)).links) > MAX_LINKS:
        shown = shown[: len(shown) * 3 // 4]
    return evolve(chart, left_out=_not_drawn(len(findings) - len(shown), "more finding"))


def _flows(traits: Mapping[str, str], findings: Sequence[Finding]) -> Chart:
    into, feeds = defaultdict(list), defaultdict(list)
    for finding in findings:
        into[finding.first.sink].append(finding)
    boxes, links = list[Box](), list[Link]()
    ways = {sink: (traits.get(sink), *map(_likeness, own)) for sink, own in into.items()}
    for number, sinks in enumerate(_alike(ways, apart=12)):
        boxes.append(Box(f"sink{number}", sinks, traits.get(sinks[0], "")))
        for finding in into[sinks[0]]:
            note = f"{finding.first.severity} {finding.kind.title.lower()}"
            boxes.append(box := Box(f"flow{len(links)}", (_label(finding),), note, finding, False))
            links.append(Link(box.id, f"sink{number}", finding, stopped=finding.held))
            for flow in finding.flows:
                feeds[flow.source].append(box)
    ways = {source: (traits.get(source), *(b.id for b in fed)) for source, fed in feeds.items()}
    for number, sources in enumerate(_alike(ways, apart=4)):
        boxes.append(Box(f"source{number}", sources, traits.get(sources[0], "")))
        links += [Link(f"source{number}", box.id, box.finding) for box in feeds[sources[0]]]
    return Chart(tuple(boxes), tuple(links))


def _likeness(finding: Finding) -> Hashable:
    sources = frozenset(flow.source for flow in finding.flows)
    return _label(finding), finding.first.kind, finding.first.severity, finding.excuse, sources


def _alike(ways: Mapping[str, Hashable], apart: int) -> list[tuple[str, ...]]:
    """Names with the same ways share a box, unless there are few enough to stay `apart`."""
    groups = defaultdict(list)
    for name, way in ways.items():
        groups[name if len(ways) <= apart else way].append(name)
    return list(map(tuple, groups.values()))


def _traits(tool: Tool) -> str:
    return ", ".join(sorted(tool.traits)) or tool.kind


def wiring_chart(found: Discovery) -> Chart:
    """Which node passes control to which, and which tools each one holds."""
    nodes = [node for node in found.nodes if node.role != "state"]
    nodes.sort(key=lambda node: node.id not in found.entry)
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
    ways = {tool.name: (_traits(tool), *holders[tool.name]) for tool in found.tools}
    for number, names in enumerate(_alike(ways, apart=12)):
        boxes.append(Box(f"tool{number}", names, ways[names[0]][0]))
        links += [Link(holder, f"tool{number}") for holder in holders[names[0]]]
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
