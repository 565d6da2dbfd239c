"""The map that some runs draw, and the flows seen on it."""

from collections import defaultdict
from collections.abc import Iterator

from attrs import evolve

from dyeline.auditing.following import Follower, Sighting
from dyeline.flows.flow import Flow, classify
from dyeline.flows.traits import SINK, SOURCE, guess
from dyeline.running.settings import Settings
from dyeline.topology import Edge, Gap, Tool, Trait
from dyeline.trace import Trace

MAX_RUNS = 100
"""The runs that one flow lists."""


class Survey:
    def __init__(self, settings: Settings) -> None:
        self.tools: dict[str, Tool] = {}
        self.agents: dict[str, None] = {}
        self.entry: dict[str, None] = {}
        self.edges: dict[Edge, None] = {}
        self.runs = 0
        self._settings = settings
        self._guesses: dict[Tool, frozenset[Trait]] = {}
        self._best: dict[tuple[str, str], Sighting] = {}
        self._runs: dict[tuple[str, str, bool], dict[str, None]] = defaultdict(dict)
        self._arguments: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        self._hidden: dict[str, set[tuple[str, str]]] = defaultdict(set)
        self._delegating: set[str] = set()
        self._with_tools = self._blind = 0

    def add(self, trace: Trace) -> None:
        self.runs += 1
        if any(step.kind == "tool" for step in trace.steps):
            self._with_tools += 1
        else:
            self._blind += any(lack.startswith("the reply") for lack in trace.lacks)
        self._draw(trace)
        for seen in Follower(trace, self._traits).sightings():
            pair, observed = (seen.source, seen.sink), bool(seen.evidence)
            if pair not in self._best or (observed and not self._best[pair].evidence):
                self._best[pair] = seen
            self._runs[*pair, observed][trace.id] = None
            self._arguments[pair] |= dict.fromkeys(seen.arguments)
            if seen.hidden:
                self._hidden[seen.hidden].add(pair)

    def flows(self) -> Iterator[Flow]:
        beside: dict[str, frozenset[Trait]] = defaultdict(frozenset)
        for source, sink in self._best:
            beside[sink] |= self._traits(source)
        for (source, sink), seen in self._best.items():
            if not (self._traits(source) & SOURCE and self._traits(sink) & SINK):
                continue  # a later run showed that one of them only delegates
            rule = classify(self._traits(source), self._traits(sink), beside[sink])
            runs = self._runs[source, sink, bool(seen.evidence)]
            reason = seen.evidence or f"{sink} was called after {source}, with no value from it."
            flow = Flow(
                source,
                sink,
                rule.kind,
                rule.severity,
                (source, *seen.via, sink),
                "observed" if seen.evidence else "possible",
                f"{reason} In {len(runs):,} of {self.runs:,} runs." if self.runs > 1 else reason,
                tuple(runs)[:MAX_RUNS],
                tuple(self._arguments[source, sink]),
            )
            reasons = (one.reason for one in self._settings.accept if one.covers(flow))
            yield evolve(flow, accepted=next(reasons, None))

    def gaps(self, counted: set[tuple[str, str]]) -> Iterator[Gap]:
        """`counted` holds the flows that would fail the audit if they were observed."""
        fix = "Switch on the capture of content in the instrumentation, and export again."
        if not self._with_tools:
            yield Gap("These runs hold no tool call, so there was nothing to follow.", hides=True)
        for what, pairs in self._hidden.items():
            text = f"Some runs lack {what}, so a value may have passed unseen."
            yield Gap(text, fix, hides=bool(pairs & counted))
        if self._blind:
            text = f"{self._blind:,} of {self.runs:,} runs hold no tool call, and lack models' replies."
            yield Gap(text, fix, hides=True)

    def _draw(self, trace: Trace) -> None:
        described = {tool.name: tool for tool in trace.tools}
        callers = {step.parent for step in trace.steps if step.kind == "model"}
        self._delegating.update(step.name for step in trace.steps if step.id in callers)
        self._delegating.update(tool.name for tool in trace.tools if tool.delegates)
        links = set()
        previous: dict[int | None, str] = {}
        for step in trace.steps:
            self.agents[step.agent] = None
            above = None if step.parent is None else trace.steps[step.parent].agent
            before = previous.get(step.parent, above)
            previous[step.parent] = step.agent
            if before is None:
                self.entry[step.agent] = None
            elif before != step.agent:
                links.add(("delegates_to", before, step.agent))
            names = [step.name] if step.kind == "tool" else step.args.get("tools", ())
            links.update(("uses_tool", step.agent, name) for name in names)
        for kind, source, target in sorted(links):
            self.edges[Edge(kind, source, target)] = None  # type: ignore[arg-type]
            if kind == "uses_tool":
                self._know(described.get(target) or Tool(target))

    def _know(self, tool: Tool) -> None:
        if (traits := self._guesses.get(tool)) is None:
            traits = self._guesses[tool] = guess(tool)
        if tool.kind in ("output", "handoff"):
            traits = frozenset()
        # Runs may describe a tool differently. It is judged by the worst of them.
        known = self.tools.get(tool.name)
        traits |= known.traits if known else frozenset()
        if tool.name in self._delegating:
            traits -= {"unknown"}
        declared = self._settings.tools.get(tool.name)
        if declared and declared.traits is not None:
            traits = declared.traits
        if not known or known.traits != traits:
            self.tools[tool.name] = evolve(tool, traits=traits)

    def _traits(self, name: str) -> frozenset[Trait]:
        if name not in self.tools:
            self._know(Tool(name))
        return self.tools[name].traits
