"""The order of a compiled graph's nodes.

It is read from the builder, because `get_graph()` draws a router with no path map, and a
`Command(goto=...)`, as an edge to the end.
"""

from collections.abc import Iterable, Iterator
from types import FunctionType
from typing import Any

from langgraph.constants import START

from dyeline import Edge
from dyeline.kit import is_users, is_users_code, names_in, references
from dyeline_langchain import node_code
from dyeline_langchain.kinds import function_of
from dyeline_langchain.runnables import inner_parts


def edges_of(graph: Any, names: list[str]) -> Iterator[Edge]:
    builder = getattr(graph, "builder", None)
    if builder is None:  # the functional API, where the order is in the code
        yield from (Edge("delegates_to", START, name) for name in names)
        return
    joins = [(source, target) for sources, target in builder.waiting_edges for source in sources]
    found = [Edge("delegates_to", *pair) for pair in sorted({*builder.edges, *joins})]

    def branch_to(source: str, targets: dict[Any, str] | Iterable[str] | None) -> None:
        if not isinstance(targets, dict):
            targets = {name: name for name in (names if targets is None else sorted(targets))}
        found.extend(
            Edge("delegates_to", source, t, True, str(label)) for label, t in targets.items()
        )

    for source, branches in builder.branches.items():
        for branch in branches.values():
            branch_to(source, branch.ends or node_code.routes(function_of(branch.path)))
    for name in names:
        spec = builder.nodes[name]
        ends = (
            {label: end for end, label in spec.ends.items()}
            if isinstance(spec.ends, dict)
            else spec.ends
        )
        branch_to(name, ends or _jumps(spec.runnable))
        branch_to(name, filter(None, [spec.error_handler_node]))
    yield from (edge for edge in found if edge.target in names)


def labels_of(graph: Any, names: list[str]) -> Iterator[str]:
    """What the user's routers can return, where their code does not spell it out."""
    for branches in graph.builder.branches.values() if hasattr(graph, "builder") else ():
        for branch in branches.values():
            function = function_of(branch.path)
            if is_users(function) and node_code.routes(function) is None:
                yield from (label for label in branch.ends or names if isinstance(label, str))


def _jumps(body: object) -> set[str] | None:
    """Where a `Command` from the node can lead, even from a tool or a graph inside it."""
    targets: set[str] = set()
    for obj in references(body, inner_parts):
        if not isinstance(obj, FunctionType) or "Command" not in names_in(obj.__code__):
            continue
        if is_users_code(obj) or obj.__module__.endswith("handoff"):
            if (found := node_code.jumps(obj)) is None:
                return None
            targets |= found
    return targets
