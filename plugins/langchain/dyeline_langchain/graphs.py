"""The topology of a compiled graph.

It is read from the builder, because `get_graph()` draws a router with no path map, and a
`Command(goto=...)`, as an edge to the end.
"""

from collections.abc import Iterable, Iterator
from types import FunctionType
from typing import Any

from attrs import evolve
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.constants import START
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import interrupt

from dyeline import Edge, Node, Topology
from dyeline.kit import is_instance, is_users, is_users_code, names_in, references
from dyeline_langchain import is_created_agent, node_code
from dyeline_langchain.runnables import inner_parts
from dyeline_langchain.tools import describe_tool

MIDDLEWARE = "langchain.agents.middleware.types:AgentMiddleware"
APPROVAL = "langchain.agents.middleware.human_in_the_loop:HumanInTheLoopMiddleware"

_MIDDLEWARE_FIX = (
    "Have a person approve each call. In create_agent(...), add\n"
    "middleware=[HumanInTheLoopMiddleware({{{name!r}: True}})], checkpointer=InMemorySaver()"
)
_APPROVAL_FIX = (
    "Have a person approve each call: add {name!r}: True to HumanInTheLoopMiddleware(...)."
)
_NODE_FIX = (
    "Have a person approve each call: put a node that calls interrupt() before {node!r}, or use\n"
    "compile(interrupt_before=[{node!r}], checkpointer=InMemorySaver())"
)


def describe_graph(graph: Any) -> Topology:
    names = [name for name in graph.nodes if name != START]
    nodes = [_node(graph, name) for name in names]
    links = [*_links(graph, names)]
    uses, tools = [], []
    has_approval = any(name.startswith("HumanInTheLoopMiddleware") for name in names)
    fix = (
        (_APPROVAL_FIX if has_approval else _MIDDLEWARE_FIX)
        if is_created_agent(graph)
        else _NODE_FIX
    )
    # A tool's fix names the first node that has it, which should be the one that runs it.
    for node in sorted(nodes, key=lambda node: node.role != "tool_node"):
        for tool in _own_tools(node.body):
            tools.append(evolve(describe_tool(tool), fix=fix.format(name=tool.name, node=node.id)))
            if node.role == "tool_node":
                uses.append(Edge("uses_tool", node.id, tool.name, passive=True))
    routers = {edge.source for edge in links if edge.conditional}
    return Topology(
        nodes=tuple(
            evolve(n, role="router") if n.role == "worker" and n.id in routers else n for n in nodes
        ),
        edges=(*(edge for edge in links if edge.source != START), *uses),
        tools=tuple(tools),
        entry=tuple(dict.fromkeys(edge.target for edge in links if edge.source == START)),
        remembers=bool(graph.checkpointer or graph.store),
        keywords=tuple(_labels(graph, names)),
    )


def _node(graph: Any, name: str) -> Node:
    body = graph.nodes[name].bound
    stops = ("interrupt_before", "interrupt_after")
    guards = [
        stop for stop in stops if name in (at := getattr(graph, f"{stop}_nodes")) or at == "*"
    ]
    branches = graph.builder.branches if hasattr(graph, "builder") else {}
    sources = (name, START) if name == [*graph.nodes][-1] else (name,)
    router = [branch.path for source in sources for branch in branches.get(source, {}).values()]
    node = Node(name, "worker", guards=tuple(guards), body=body, router=router or None)
    wrapped = unwrapped_runnable(body)
    if isinstance(wrapped, ToolNode):
        key = (wrapped._messages_key,)
        guards += _wrappers(wrapped)
        guards += [n.removesuffix(".after_model") for n in graph.nodes if _checks_replies(n)]
        return evolve(node, role="tool_node", reads=key, writes=key, guards=tuple(guards))
    if isinstance(wrapped, Pregel):
        shared = tuple(key for key in wrapped.stream_channels_list if key in graph.channels)
        return evolve(node, role="subgraph", reads=shared, writes=shared)
    function = function_of(body)
    if is_created_agent(graph) and not is_users(function):
        node = evolve(node, reads=("messages",), writes=("messages",))
    elif hasattr(graph, "builder"):
        node = evolve(
            node, reads=node_code.reads(function, graph.channels), writes=node_code.writes(function)
        )
    if is_created_agent(graph) and name == "model":  # it holds all the middleware, guards or not
        return node
    if any(obj is interrupt or is_instance(obj, APPROVAL) for obj in references(function, _closed)):
        return evolve(node, role="guard", guards=(*guards, name.removesuffix(".after_model")))
    return node


def function_of(runnable: Any) -> Any:
    return getattr(runnable, "func", None) or getattr(runnable, "afunc", None)


def unwrapped_runnable(runnable: Any) -> Any:
    """What is inside `with_config`, `with_retry` and `with_fallbacks`."""
    inner = vars(runnable).get("bound") or vars(runnable).get("runnable")
    return unwrapped_runnable(inner) if isinstance(inner, Runnable) else runnable


def _closed(obj: object) -> Iterable[object] | None:
    return () if isinstance(obj, Runnable) else None


def _own_tools(body: object) -> Iterator[BaseTool]:
    """The tools that a node refers to itself, and not through another graph."""

    def parts(obj: object) -> Iterable[object] | None:
        return () if isinstance(obj, Pregel | BaseTool) else inner_parts(obj)

    return (obj for obj in references(body, parts) if isinstance(obj, BaseTool))


def _wrappers(node: ToolNode) -> list[str]:
    wrapper = node._wrap_tool_call or node._awrap_tool_call
    if is_users_code(wrapper):
        return [getattr(wrapper, "__name__", "wrap_tool_call")]

    def parts(obj: object) -> Iterable[object] | None:
        return () if is_users_code(obj) or is_instance(obj, MIDDLEWARE) else None

    found: list[Any] = [obj for obj in references(wrapper, parts) if is_instance(obj, MIDDLEWARE)]
    return [one.name for one in found if not is_instance(one, APPROVAL)]


def _checks_replies(name: str) -> bool:
    return name.endswith(".after_model") and not name.startswith(("HumanInTheLoop", "TodoList"))


def _links(graph: Any, names: list[str]) -> Iterator[Edge]:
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


def _labels(graph: Any, names: list[str]) -> Iterator[str]:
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
