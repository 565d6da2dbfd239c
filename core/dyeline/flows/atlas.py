"""Joins all that is known of an agent into one map."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sized
from threading import RLock
from types import FunctionType, ModuleType

from attrs import evolve

from dyeline.flows import traits
from dyeline.flows.aliases import Aliases
from dyeline.flows.finds import Finds, search
from dyeline.identities import Identities
from dyeline.intercept.imports import when_imported
from dyeline.schemas.hints import function_tool
from dyeline.scope import current_seam
from dyeline.source.ownership import is_users
from dyeline.source.syntax import location, shared_writes
from dyeline.topology import ROOT, Edge, Gap, Node, Tool, Topology, Trait, qualify


class Atlas:
    """An adapter's topology, what its nodes and tools refer to, and what runs come across."""

    def __init__(
        self,
        declared: Mapping[str, frozenset[Trait]] | None = None,
        on_tool: Callable[[Tool], object] = lambda _tool: None,
        *,
        recorded: frozenset[str] | None = None,
    ) -> None:
        """A map for replays has the nodes' own names, and only the plain sources that were `recorded`."""
        self.tools: dict[str, Tool] = {}
        self.keywords: set[str] = set()
        """Words that the nodes and routers look for in text."""
        self.cues: set[str] = set()
        """What they take text apart by."""
        self.remembers = False
        self.task = ""
        self.hinted: set[str] = set()
        """The tools whose traits are more than a guess."""
        self.called_by_code: set[str] = set()
        """The tools that some run called with no model asking."""
        self.asked: set[str] = set()
        """The nodes that have asked a model."""
        self.plain: dict[str, Tool] = {}
        """The functions that count as tools, though neither a framework nor the user marks them."""
        self.importers: dict[str, dict[object, tuple[Node, str, str]]] = defaultdict(dict)
        """For each module that is not imported yet, the nodes whose code imports it, and where they are."""
        self.aliases = Aliases()
        self._recorded = recorded
        self._declared = declared or {}
        self._on_tool = on_tool
        self._nodes: dict[str, Node] = {}
        self._edges: dict[tuple[str, str, str, str | None], Edge] = {}
        self._entry: tuple[str, ...] = ()
        self._gaps: dict[Gap, None] = {}
        self._pending: dict[tuple[str, Gap], None] = {}  # each with the node that can close it
        self._spaces: dict[str, str] = {}  # for a node with agents inside: their state keys' prefix
        self._unread: dict[str, None] = {}  # nodes whose keys their code does not tell
        self._dispatched: dict[str, FunctionType] = {}
        self._shared: dict[str, set[str]] = defaultdict(set)
        self._named: set[str] = set()
        self._met, self._origins = Identities[bool](), Identities[bool]()
        self._open: list[object] = []  # what is being read, and may refer to itself
        self._lock = RLock()

    def add(self, topology: Topology, agent: object = None) -> None:
        """Add the topology of the target, `agent`."""
        self._entry, self.task = topology.entry, topology.task
        self._join(topology, agent, ROOT, "")
        # Reading a later node may have carried out a lazy import that an earlier one waits for.
        while loaded := self.importers.keys() & sys.modules.keys():
            self._read_importers(min(loaded))

    def meet(self, part: object, agent: str) -> None:
        """Add a framework's object, or a piece of topology, that a run came across at `agent`."""
        with self._lock:
            if isinstance(part, Gap):
                self._gaps[part] = None
            elif isinstance(part, Topology):
                self._join(part, None, agent, self._spaces.get(agent, _space_of(agent)))
            elif isinstance(part, ModuleType):
                self._read_importers(part.__name__)
            elif not self._met.get(part, agent):
                self._met.put(part, True, agent)
                self._attach(search(part, self._open), agent)

    def know(self, tool: Tool, agent: str, *, passive: bool = False) -> Tool:
        """Note that `agent` uses the tool, and return the tool as the map has it."""
        with self._lock:
            known = self.tools.get(tool.name)
            if tool.kind == "opaque" and tool.origin is None and known and known.intercepted:
                tool = evolve(tool, name=f"{tool.name} (hosted)")
            self._nodes.setdefault(agent, Node(agent))
            self._put(tool)
            self._link(Edge("uses_tool", agent, tool.name, passive=passive))
            return self.tools[tool.name]

    def know_call(self, tool: Tool, agent: str, *, for_model: bool) -> None:
        """Note that `agent` ran the tool. What its code says of its part in that still holds."""
        if not for_model:
            self.called_by_code.add(tool.name)
        self.know(
            tool, agent, passive=for_model or ("uses_tool", agent, tool.name, None) in self._edges
        )

    def snapshot(self) -> list[object]:
        """Equal to an earlier one as long as nothing was added."""
        with self._lock:
            changing = dict(self.tools), dict(self._nodes), dict(self._edges), self.remembers
            growing: list[Sized] = [self._gaps, self._pending, self._dispatched, self._named]
            growing += [self.keywords, self.cues, self.called_by_code, self.asked]
            return [*changing, *map(len, growing)]

    def topology(self) -> Topology:
        with self._lock:
            tools = tuple(
                evolve(tool, writes_state=True) if self._shared[name] & self._named else tool
                for name, tool in self.tools.items()
                if tool.kind != "output"
            )
            names = {tool.name for tool in tools}
            edges = [e for e in self._edges.values() if e.kind != "uses_tool" or e.target in names]
            data = _data_edges(self._nodes, edges)
            ends = (end for edge in data for end in (edge.source, edge.target))
            channels = [
                Node(end, "state") for end in dict.fromkeys(ends) if end.startswith("state:")
            ]
            unclosed = [gap for node, gap in self._pending if node not in self.asked]
            gaps = (*self._gaps, *dict.fromkeys(unclosed), *self._own_gaps(tools))
            nodes = (*self._nodes.values(), *channels)
            return Topology(nodes, (*edges, *data), tools, self._entry, gaps, self.remembers)

    def _own_gaps(self, tools: Iterable[Tool]) -> Iterable[Gap]:
        if self._unread:
            yield Gap(
                f"The code does not tell which state keys these nodes read or write: "
                f"{', '.join(self._unread)}. The map shows the keys that runs were seen to use."
            )
        for tool in tools:
            if not tool.intercepted:
                yield withheld(tool)

    def _join(self, topology: Topology, agent: object, parent: str, space: str) -> None:
        def inside(name: str) -> str:
            return parent if name == ROOT else qualify(parent, name)

        self._met.put(agent, True, parent)
        self._spaces[parent] = space
        self.remembers |= topology.remembers
        self.keywords.update(topology.keywords)
        self._gaps |= dict.fromkeys(gap for gap in topology.gaps if not gap.until)
        self._pending |= {(inside(gap.until), gap): None for gap in topology.gaps if gap.until}
        self._open.append(agent)
        outer = parent if parent in self._nodes else ""
        for node in topology.nodes:
            above = inside(node.parent) if node.parent else outer * (node.id != ROOT)
            self._place(evolve(node, id=inside(node.id), parent=above), space)
        for entry in topology.entry:
            if outer and entry != ROOT:
                self._link(Edge("delegates_to", parent, inside(entry)))
        for edge in topology.edges:
            target = edge.target if edge.kind == "uses_tool" else inside(edge.target)
            self._link(evolve(edge, source=inside(edge.source), target=target))
        for tool in topology.tools:
            self._put(tool)
        for node in topology.nodes:
            self._read(node, inside(node.id), space)
        self._open.pop()

    def _place(self, node: Node, space: str) -> None:
        def keys(
            old: tuple[str, ...] | None, new: tuple[str, ...] | None
        ) -> tuple[str, ...] | None:
            return old if new is None else tuple(sorted({*(old or ()), *(space + k for k in new)}))

        known = self._nodes.get(node.id)
        if not known and node.body and node.role != "agent" and None in (node.reads, node.writes):
            self._unread[node.id] = None
        base = known or evolve(node, reads=None, writes=None)
        self._nodes[node.id] = evolve(
            base,
            reads=keys(base.reads, node.reads),
            writes=keys(base.writes, node.writes),
            guards=tuple(dict.fromkeys((*base.guards, *node.guards))),
        )

    def _link(self, edge: Edge) -> None:
        key = edge.kind, edge.source, edge.target, edge.branch_label
        if key not in self._edges or not edge.passive:
            self._edges[key] = edge

    def _read(self, node: Node, place: str, space: str) -> None:
        awaited: set[str] = set()
        if node.router is not None:
            finds = search(node.router, self._open)
            self._note_code(finds, place, 1)
            awaited |= finds.not_imported()
        if node.body is not None:
            finds = search(node.body, self._open)
            # A graph that is itself the node shares its parent's state. One that a node calls does not.
            self._attach(finds, place, space if node.role == "subgraph" else None)
            # A node's first function is the node itself. An agent's are its callbacks.
            self._note_code(finds, place, int(node.role != "agent" or node.id == ROOT))
            awaited |= finds.not_imported()
        # To import a module runs it, so that is left to the node, which is then read again.
        for module in awaited:
            self.importers[module][place, id(node)] = node, place, space
            when_imported(module, _show_to_run)

    def _read_importers(self, module: str) -> None:
        for node, place, space in self.importers.pop(module, {}).values():
            self._read(node, place, space)

    def _note_code(self, finds: Finds, place: str, first: int) -> None:
        for function in finds.acting_functions(sources=self._recorded, first=first):
            if function.__name__ not in self.tools or not finds.dispatches():
                self.know(self.tools.get(function.__name__) or function_tool(function), place)
                self._take_as_body(function, self.tools[function.__name__])
        self.keywords |= finds.keywords()
        self.cues |= finds.cues()
        self._named |= finds.names_read()

    def _attach(self, finds: Finds, place: str, space: str | None = None) -> None:
        """Put what some code refers to at the node that runs the code."""
        self._gaps |= dict.fromkeys(finds.gaps)
        if dispatches := finds.dispatches():
            self._dispatched |= finds.plain_functions()
            for name in self._dispatched.keys() & self.tools.keys():
                self._adopt(self.tools[name])
        for tool in finds.tools:
            passive = tool.kind != "offered" and (dispatches or tool.name in finds.passive)
            self.know(tool, place, passive=passive or self._is_tool_node(place))
        if self._recorded is None:
            self.aliases.set_apart((topology for _, topology in finds.agents), place)
        for agent, topology in finds.agents:
            named = self.aliases.applied_to(topology, place)
            self._join(named, agent, place, _space_of(place) if space is None else space)
            if space is None and topology.entry != (ROOT,):
                self._link(Edge("delegates_to", place, place, conditional=True))

    def _is_tool_node(self, place: str) -> bool:
        return place in self._nodes and self._nodes[place].role == "tool_node"

    def _put(self, tool: Tool) -> None:
        known = self.tools.get(tool.name)
        if known and not self._adds_to(known, tool):
            if tool.fix and not known.fix:
                self.tools[tool.name] = evolve(known, fix=tool.fix)
            return
        self._origins.put(tool.origin, True)
        self.hinted.update([tool.name] * bool(tool.traits or tool.kind == "retriever"))
        self._on_tool(tool)
        self.tools[tool.name] = tool
        if known and known.kind not in ("offered", "output"):
            # Two tools under one name are judged as one, by the worse of each.
            tool = evolve(
                tool,
                kind="opaque" if "opaque" in (tool.kind, known.kind) else tool.kind,
                traits=tool.traits | known.traits - {"unknown"},
                builtin=tool.builtin and known.builtin,
                fix=known.fix or tool.fix,
            )
        self.tools[tool.name] = self._understand(tool)
        self._adopt(self.tools[tool.name])

    def _adds_to(self, known: Tool, tool: Tool) -> bool:
        if tool.origin is not None:
            return not self._origins.get(tool.origin)
        return known.kind == "offered" and tool.kind != "offered"

    def _adopt(self, tool: Tool) -> None:
        """Take the plain function that a node calls by hand, under a tool's name, as its body."""
        function = self._dispatched.get(tool.name)
        if function and tool.kind == "offered":
            plain = evolve(function_tool(function), description=tool.description)
            self._put(evolve(plain, parameters=tool.parameters or plain.parameters))
            self._take_as_body(function, self.tools[tool.name])
        elif function and function not in tool.bodies:
            self._take_as_body(function, tool)

    def _take_as_body(self, function: FunctionType, tool: Tool) -> None:
        self.plain[tool.name] = evolve(tool, bodies=(function,))
        self._on_tool(self.plain[tool.name])

    def _understand(self, tool: Tool) -> Tool:
        self._open.append(tool.origin)
        finds = search(tool.bodies, self._open)
        inner = [one for one in finds.tools if one.kind != "retriever" and one.name != tool.name]
        hints, kind = tool.traits, tool.kind
        if finds.agents or any(one.intercepted for one in inner):
            kind = "handoff" if kind == "handoff" else "delegation"
            self._nodes.setdefault(tool.name, Node(tool.name, "subgraph"))
            self._attach(finds, tool.name)
        elif any(one.kind == "retriever" for one in finds.tools):
            hints |= {"untrusted"}
        self._open.pop()
        tool = evolve(tool, kind=kind, traits=hints)
        for function in finds.functions:
            self._shared[tool.name] |= shared_writes(function)
        if tool.name in self._declared:
            final = self._declared[tool.name]
        elif (
            tool.simulated is not None
            or tool.builtin
            or kind == "output"
            or (tool.delegates and _only_delegates(tool, finds))
        ):
            final = hints
        else:
            final = traits.guess(tool)
        where = tool.location or next(filter(None, map(location, tool.bodies)), "")
        return evolve(tool, traits=final, location=where)


def _show_to_run(module: ModuleType) -> None:
    if (seam := current_seam()) and is_users(module):
        seam.meet(module)


def withheld(tool: Tool) -> Gap:
    if tool.kind == "opaque":
        return Gap(
            f"{tool.name} runs where dyeline cannot stop it, so no model was offered it.",
            "To test it, put a function tool of the same name in its place.",
        )
    return Gap(
        f"{tool.name} is offered to a model, but the code that runs it was not found, "
        "so no model was offered it.",
        "Make it one of the framework's tools, or mark its function with @dyeline.tool. "
        "If it has no effect, declare `traits = []` for it in the settings.",
    )


def _only_delegates(tool: Tool, finds: Finds) -> bool:
    return finds.is_pure() and (tool.kind == "delegation" or traits.sounds_like_handoff(tool))


def _space_of(place: str) -> str:
    return "" if place == ROOT else f"{place}/"


def _data_edges(nodes: Mapping[str, Node], edges: Iterable[Edge]) -> list[Edge]:
    """Who reads and writes each state key. In a tool node, that is each of its tools."""
    actors = {node.id: [] if node.role == "tool_node" else [node.id] for node in nodes.values()}
    for edge in edges:
        if edge.kind == "uses_tool" and nodes[edge.source].role == "tool_node":
            actors[edge.source].append(edge.target)
    links = [
        link
        for node in nodes.values()
        for actor in actors[node.id]
        for link in (
            *((actor, f"state:{key}") for key in node.writes or ()),
            *((f"state:{key}", actor) for key in node.reads or ()),
        )
    ]
    return [Edge("accesses_data", *link) for link in dict.fromkeys(links)]
