"""Lists the flows that a map allows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice, product

from attrs import frozen

from dyeline.flows.flow import MAX_FLOWS, SEVERITIES, Flow, Rule, classify
from dyeline.flows.layout import Layout
from dyeline.flows.traits import SOURCE
from dyeline.topology import Tool, Trait


@frozen
class Block:
    """Sources and sinks that are alike in traits and place, so that one analysis serves all pairs."""

    sources: list[Tool]
    sinks: list[Tool]
    possible: bool
    rule: Rule
    via: tuple[str, ...]

    def flows(self) -> Iterator[Flow]:
        kind, severity = self.rule.kind, self.rule.severity
        for sink, source in product(self.sinks, self.sources):
            yield Flow(source.name, sink.name, kind, severity, (source.name, *self.via, sink.name))


def blocks(layout: Layout) -> Iterator[Block]:
    """Every pair of a source and a sink, whether or not the order of the graph allows it."""
    sources = _alike(layout, layout.sources)
    # Data that takes no dye, such as a balance, can leak all the same.
    readers = _alike(layout, (tool for tool in layout.tools.values() if tool.traits & SOURCE))
    for sinks in _alike(layout, layout.sinks):
        sink = sinks[0]
        near = (group[0] for group in readers if layout.possible(group[0].name, sink.name))
        beside = frozenset[Trait]().union(*(tool.traits for tool in near))
        for group in sources:
            source = group[0]
            rule = classify(source.traits, sink.traits, beside)
            via = layout.path(source.name, sink.name)[1:-1]
            yield Block(group, sinks, layout.possible(source.name, sink.name), rule, via)


def possible_flows(layout: Layout) -> tuple[list[Flow], int]:
    """The worst of the possible flows, and the count of them all."""
    found = [block for block in blocks(layout) if block.possible]
    found.sort(key=lambda block: SEVERITIES.index(block.rule.severity))
    flows = islice(chain.from_iterable(block.flows() for block in found), MAX_FLOWS)
    return list(flows), sum(len(block.sources) * len(block.sinks) for block in found)


def _alike(layout: Layout, tools: Iterable[Tool]) -> list[list[Tool]]:
    groups = defaultdict(list)
    for tool in tools:
        groups[tool.traits, layout.places(tool.name), layout.holders(tool.name)].append(tool)
    return list(groups.values())
