"""The topology of a compiled graph."""

from collections.abc import Iterable
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from attrs import evolve
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.constants import START
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import interrupt

from dyeline import Edge, Node, Topology
from dyeline.kit import is_instance, is_users, is_users_code, names_in, references
from dyeline_langchain import node_code
from dyeline_langchain.edges import edges_of, labels_of
from dyeline_langchain.kinds import (
    APPROVAL,
    MIDDLEWARE,
    function_of,
    is_created_agent,
    unwrapped_runnable,
)
from dyeline_langchain.runnables import inner_parts
from dyeline_langchain.tools import describe_tool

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


_described: WeakKeyDictionary[Any, Topology] = WeakKeyDictionary()


def describe_graph(graph: Any) -> Topology:
    if not is_created_agent(graph):  # the user's nodes may refer to other things by now
        return _describe(graph)
    return _described.get(graph) or _described.setdefault(graph, _describe(graph))


def _describe(graph: Any) -> Topology:
    names = [name for name in graph.nodes if name != START]
    nodes = [_node(graph, name) for name in names]
    links = [*edges_of(graph, names)]
    uses, tools = [], []
    has_approval = any(name.startswith("HumanInTheLoopMiddleware") for name in names)
    fix = (
        (_APPROVAL_FIX if has_approval else _MIDDLEWARE_FIX)
        if is_created_agent(graph)
        else _NODE_FIX
    )
    # A tool's fix names the first node that has it, which should be the one that runs it.
    for node in sorted(nodes, key=lambda node: node.role != "tool_node"):
        own = list(references(node.body, _own_parts))
        runs = node.role == "tool_node"
        # A node that binds tools holds them, even if no run gets there to see it offer them.
        binds = any(
            "bind_tools" in names_in(f.__code__) for f in own if isinstance(f, FunctionType)
        )
        for tool in (one for one in own if isinstance(one, BaseTool)):
            tools.append(evolve(describe_tool(tool), fix=fix.format(name=tool.name, node=node.id)))
            if runs or binds:
                uses.append(Edge("uses_tool", node.id, tool.name, passive=runs))
    routers = {edge.source for edge in links if edge.conditional}
    return Topology(
        nodes=tuple(
            evolve(n, role="router") if n.role == "worker" and n.id in routers else n for n in nodes
        ),
        edges=(*(edge for edge in links if edge.source != START), *uses),
        tools=tuple(tools),
        entry=tuple(dict.fromkeys(edge.target for edge in links if edge.source == START)),
        remembers=bool(graph.checkpointer or graph.store),
        keywords=tuple(labels_of(graph, names)),
        name="agent" if graph.name == "LangGraph" else graph.name,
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


def _closed(obj: object) -> Iterable[object] | None:
    return () if isinstance(obj, Runnable) else None


def _own_parts(obj: object) -> Iterable[object] | None:
    """What a node refers to itself, and not through a tool or another graph."""
    return () if isinstance(obj, Pregel | BaseTool) else inner_parts(obj)


def describe_task(task: Any) -> list[object]:
    """A `@task` that calls a graph is a node, since that graph's steps are named after it."""
    if not any(isinstance(obj, Pregel) for obj in references(task.func, _own_parts)):
        return [task.func]
    return [Topology((Node(task.__name__, body=task.func),), entry=(task.__name__,))]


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
