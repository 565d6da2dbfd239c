"""Where each tool sits in a map, and what can run after what."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from functools import cache

from dyeline.flows.traits import SINK, SOURCE
from dyeline.schemas.examples import carries_text
from dyeline.schemas.hints import result_schema
from dyeline.topology import ROOT, Tool, Topology

Places = frozenset[str]


def is_source(tool: Tool) -> bool:
    """A tool that returns only numbers or flags holds no order, and can take no dye."""
    return bool(tool.traits & SOURCE) and (tool.returns is str or carries_text(result_schema(tool)))


def is_within(agent: str, node: str) -> bool:
    return node in (agent, ROOT) or agent.startswith(f"{node}/")


class Layout:
    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.tools = {tool.name: tool for tool in topology.tools}
        self.nodes = {node.id: node for node in topology.nodes if node.role != "state"}
        self.sources = [tool for tool in topology.tools if is_source(tool)]
        self.sinks = [tool for tool in topology.tools if tool.traits & SINK]
        self._deciders: dict[str, set[str]] = defaultdict(set)
        self._executors: dict[str, set[str]] = defaultdict(set)
        self._next: dict[str, list[str]] = defaultdict(list)
        self._data: dict[str, list[str]] = defaultdict(list)
        for edge in topology.edges:
            if edge.kind == "delegates_to":
                self._next[edge.source].append(edge.target)
            elif edge.kind == "accesses_data":
                self._data[edge.source].append(edge.target)
            else:
                (self._executors if edge.passive else self._deciders)[edge.target].add(edge.source)
        for tool in topology.tools:
            if tool.delegates and tool.name in self.nodes:
                for place in self.places(tool.name):
                    self._next[place].append(tool.name)
                    self._next[tool.name].append(place)
        self.after = cache(self._after)
        self.via = cache(self._via)

    def holders(self, tool: str) -> Places:
        """The nodes that decide to call the tool: by offering it to a model, or in their own code."""
        return frozenset(self._deciders[tool] or self._executors[tool])

    def places(self, tool: str) -> Places:
        """The nodes in which the tool's body can run."""
        executors = self._executors[tool]
        parents = {self.nodes[node].parent for node in executors}
        # A model's node beside an executor only asks. One with no executor at hand runs it too.
        alone = (node for node in self._deciders[tool] if self.nodes[node].parent not in parents)
        return frozenset({*executors, *alone})

    def ends(self, tool: str) -> Places:
        return self.places(tool) | self.holders(tool)

    def possible(self, source: str, sink: str) -> bool:
        """Whether the order of the graph lets the sink run after the source."""
        starts, ends = self.places(source), self.ends(sink)
        if self.topology.remembers or not starts or not ends:
            return True
        # Inside one node, the order is not known.
        return bool(ends & self.after(starts) or starts & self._deciders[sink])

    def between(self, source: str, sink: str) -> Places:
        """The nodes that can run after the source and before the sink."""
        ends = self.ends(sink)
        later = self.after(self.places(source))
        return frozenset(node for node in later if ends & self.after(frozenset({node})))

    def is_executor(self, node: str) -> bool:
        """Whether the node only ever acts on a model's tool calls."""
        return self.nodes[node].role == "tool_node" or (
            any(node in places for places in self._executors.values())
        )

    def path(self, source: str, sink: str) -> tuple[str, ...]:
        return (source, *self.via(self._doors(source), self.places(source), self.ends(sink)), sink)

    def _doors(self, tool: str) -> Places:
        """The state keys that the tool's result is written to."""
        written = (key for node in self.places(tool) for key in self.nodes[node].writes or ())
        return frozenset(f"state:{key}" for key in written)

    def _via(self, doors: Places, starts: Places, ends: Places) -> tuple[str, ...]:
        """The shortest way through shared state, or else the shortest through the nodes."""
        exits = {f"state:{key}" for node in ends for key in self.nodes[node].reads or ()}

        def onward(place: str) -> Iterable[str]:
            return (n for n in self._data[place] if n in self.nodes or n.startswith("state:"))

        return (
            _shortest(doors, exits, onward)
            or _shortest(starts, ends, self._onward)
            or (*sorted(starts)[:1], *sorted(ends)[:1])
        )

    def _onward(self, node: str) -> list[str]:
        parent = self.nodes[node].parent if node in self.nodes else ""
        return [*self._next[node], *[parent] * bool(parent)]

    def _after(self, starts: Places, without: str = "") -> Places:
        """The nodes that can run once one of `starts` has, if `without` lets nothing past."""

        def onward(state: tuple[str, bool]) -> Iterable[tuple[str, bool]]:
            node, entering = state
            if node == without:
                return
            parent = self.nodes[node].parent if node in self.nodes else ""
            for target in self._next[node]:
                if entering or target not in self.nodes or self.nodes[target].parent != node:
                    yield target, True
            if parent:
                yield parent, False

        first = [state for start in starts for state in onward((start, True))]
        return frozenset(node for node, entering in _walk(first, onward) if entering)


def _walk[V: Hashable](
    starts: Iterable[V], onward: Callable[[V], Iterable[V]]
) -> dict[V, V | None]:
    """Everything in reach, nearest first, each with the place that it was first reached from."""
    reached: dict[V, V | None] = dict.fromkeys(starts)
    queue = deque(reached)
    while queue:
        place = queue.popleft()
        for target in onward(place):
            if target not in reached:
                reached[target] = place
                queue.append(target)
    return reached


def _shortest(
    starts: Places, ends: Iterable[str], onward: Callable[[str], Iterable[str]]
) -> tuple[str, ...]:
    reached, wanted = _walk(sorted(starts), onward), set(ends)
    path = []
    place = next((place for place in reached if place in wanted), None)
    while place is not None:
        path.append(place)
        place = reached[place]
    return tuple(reversed(path))
