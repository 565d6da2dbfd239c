"""Names apart the agents that one place calls.

Agents that shared their nodes' ids would be one, and one's guard would pass for all.
"""

from collections import defaultdict
from collections.abc import Iterable

from attrs import evolve

from dyeline.identities import Identities
from dyeline.topology import Topology


class Aliases:
    def __init__(self) -> None:
        self.names: Identities[str] = Identities()
        """The name of each node, by its body and the place that calls its agent."""
        self._prefixes: dict[str, dict[object, str]] = defaultdict(dict)

    def set_apart(self, topologies: Iterable[Topology], place: str) -> None:
        agents = {tuple(id(node.body) for node in t.nodes): t for t in topologies if t.name}
        prefixes = self._prefixes[place]
        for bodies, agent in agents.items():
            if all(self.names.get(node.body, place) for node in agent.nodes):
                continue
            # An agent that a run builds is new each time, and is known only by its shape.
            shape = *(evolve(n, body=None, router=None) for n in agent.nodes), *_tools(agent)
            if (key := bodies if len(agents) > 1 else shape) not in prefixes:
                number = f" {len(prefixes) + 1}" * (f"{agent.name}/" in prefixes.values())
                prefixes[key] = f"{agent.name}{number}/" if prefixes or len(agents) > 1 else ""
            for node in agent.nodes:
                self.names.put(node.body, prefixes[key] + node.id, place)

    def applied_to(self, topology: Topology, place: str) -> Topology:
        ids = {node.id: self.names.get(node.body, place) or node.id for node in topology.nodes}
        if all(old == new for old, new in ids.items()):
            return topology
        edges = (
            evolve(
                e, source=ids[e.source], target=e.target if e.kind == "uses_tool" else ids[e.target]
            )
            for e in topology.edges
        )
        nodes = (evolve(node, id=ids[node.id]) for node in topology.nodes)
        entry = (ids[name] for name in topology.entry)
        return evolve(topology, nodes=tuple(nodes), edges=tuple(edges), entry=tuple(entry))


def _tools(agent: Topology) -> list[str]:
    return [tool.name for tool in agent.tools]
