"""All that a scan's runs have shown so far."""

from collections import Counter, defaultdict

from attrs import define, field, frozen

from dyeline.scanning.evidence import Evidence
from dyeline.scanning.plan import Plan


@define(eq=False)
class Series:
    """The runs of one plan, one for each script."""

    plan: Plan
    runs: list[Evidence] = field(factory=list)
    complete: bool = False
    """Every choice was tried."""
    asked: set[str] = field(factory=set)
    """The plan's sinks that a hijacked model asked for."""


@frozen
class Hit:
    run: str
    arguments: tuple[str, ...]


class Findings:
    def __init__(self) -> None:
        self.series: dict[Plan, Series] = {}
        self.runs: list[Evidence] = []
        self.hits: dict[tuple[str, str], Hit] = {}
        self.delivered: set[str] = set()
        self.asked: dict[str, set[str]] = defaultdict(set)
        """For each sink, the sources on whose order a model asked for it."""
        self.agents: set[str] = set()
        self.used: dict[str, set[str]] = defaultdict(set)
        """For each tool, the agents that ran it or offered it to a model."""
        self.halted: Evidence | None = None
        """The run that timed out. No more are started after it."""
        self._by_tool: dict[tuple[str, str], list[Series]] = defaultdict(list)
        self._control: Counter[str] = Counter()

    def begin(self, plan: Plan) -> Series:
        series = self.series[plan] = Series(plan)
        if len(plan.sources) == 1:
            self._by_tool["source", min(plan.sources)].append(series)
        elif len(plan.sinks) == 1:
            self._by_tool["sink", min(plan.sinks)].append(series)
        return series

    def thorough(self, source: str, sink: str) -> list[Series]:
        """The series that can prove an absence for this pair: those of the source alone first."""
        near = (*self._by_tool["source", source], *self._by_tool["sink", sink])
        return [
            one
            for one in near
            if one.plan.thorough and source in one.plan.sources and sink in one.plan.sinks
        ]

    def add(self, series: Series, run: Evidence) -> None:
        series.runs.append(run)
        self.runs.append(run)
        self.delivered |= run.delivered
        self.agents |= run.agents
        for agent, tool in run.ran:
            self.used[tool].add(agent)
        for agent, offered in {(view.agent, view.offered) for view in run.views}:
            for tool in offered:
                self.used[tool].add(agent)
        for pair, arguments in run.hits.items():
            self.hits.setdefault(pair, Hit(run.run, tuple(sorted(arguments))))
        for tool, calls in run.calls.items():
            for call in calls:
                self.asked[tool] |= call.sources
                if call.sources and tool in series.plan.sinks:
                    series.asked.add(tool)
        if not series.plan.sources:
            self._control |= Counter({tool: run.times(tool) for _, tool in run.ran})

    def add_textless(self, series: Series, run: Evidence, textless: frozenset[str]) -> None:
        """A sink that takes no text is reached when one dye alone makes it run."""
        if len(series.plan.sources) != 1 or not run.delivered:
            return
        (source,) = series.plan.sources
        for sink in {tool for _, tool in run.ran}:
            calls = run.calls.get(sink, ())
            ordered = any(c.sources and c.textless and c.fate == "ran" for c in calls)
            by_code = sink in textless and not calls and not self._control[sink]
            if ordered or by_code:
                self.hits.setdefault((source, sink), Hit(run.run, ()))
