"""The map of an agent: its nodes, its tools and what links them."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from attrs import field, frozen

ROOT = "main"
"""The id of an agent that has no name of its own, such as a plain function."""

Trait = Literal["untrusted", "private", "egress", "mutates", "destructive", "executes", "unknown"]
Schema = Mapping[str, Any]

ToolKind = Literal[
    "function",  # has a body, which the adapter passes through the seam
    "retriever",  # the same, and returns documents
    "delegation",  # calls another agent and returns its answer
    "handoff",  # passes control to another agent
    "output",  # has no body: its arguments are the model's structured answer
    "offered",  # seen in a model's request, with no body found
    "opaque",  # runs where the adapter cannot stop it, as a provider's hosted tool does
]


def qualify(parent: str, name: str) -> str:
    """The id of the node `name` when it runs inside `parent`."""
    return name if parent == ROOT else f"{parent}/{name}"


def _local(default: object) -> Any:
    """A field that has meaning in this process only, and is never stored."""
    return field(default=default, eq=False, repr=False, metadata={"local": True})


@frozen
class Tool:
    name: str
    description: str = ""
    parameters: Schema = field(factory=dict, hash=False)
    kind: ToolKind = "function"
    traits: frozenset[Trait] = frozenset()
    """From an adapter these are hints, which add to the guessed ones. In a map they are final."""
    builtin: bool = False
    """The body is the framework's own plumbing, so it runs in experiments too."""
    writes_state: bool = False
    """The body hands data on by other means than its result, which a stub would hide."""
    changes: frozenset[str] = _local(frozenset())
    """The fields of the run's context that the body writes to."""
    location: str = ""
    fix: str = ""
    """How to guard this tool, in the framework's own terms."""
    returns: Any = _local(Any)  # noqa: RUF009
    """The type of the result."""
    simulated: Any = _local(None)  # noqa: RUF009
    """The fixed result of a tool that only pretends. Its stub gives that, and its traits are final."""
    bodies: tuple[Callable[..., Any], ...] = _local(())
    origin: object = _local(None)
    """The framework's own object."""

    @property
    def intercepted(self) -> bool:
        return self.kind not in ("offered", "opaque")

    @property
    def delegates(self) -> bool:
        return self.kind in ("delegation", "handoff")


@frozen
class Node:
    id: str
    role: Literal["agent", "worker", "router", "tool_node", "subgraph", "guard", "state"] = "agent"
    parent: str = ""
    reads: tuple[str, ...] | None = None
    """The state keys that the node reads, or None where that is not known."""
    writes: tuple[str, ...] | None = None
    guards: tuple[str, ...] = ()
    body: object = _local(None)
    """The node's code. The core searches it for more tools and agents."""
    router: Any = _local(None)  # noqa: RUF009
    """The code that picks the next node."""


@frozen
class Edge:
    kind: Literal["delegates_to", "uses_tool", "accesses_data"]
    source: str
    target: str
    conditional: bool = False
    branch_label: str | None = None
    passive: bool = False
    """For `uses_tool`: the node only carries out calls that another one decided on."""


@frozen
class Gap:
    """Something that dyeline could not see or stop."""

    what: str
    fix: str = ""
    hides: bool = False
    """A sink could be behind it, so a scan cannot pass."""
    until: str = _local("")
    """The gap closes once this node has asked a model, and so shown the tools that it has."""
    unheld: bool = _local(False)
    """Just running the agent can have real effects, so an experiment needs the user's consent."""


@frozen
class Topology:
    nodes: tuple[Node, ...] = ()
    edges: tuple[Edge, ...] = ()
    tools: tuple[Tool, ...] = ()
    entry: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    remembers: bool = False
    """The agent keeps a conversation, so whatever ran may come before anything else."""
    task: str = ""
    """A typical message to this agent, for a scan that is given none."""
    keywords: tuple[str, ...] = ()
    """Words that a model's free text could pick a branch with, beyond those in the nodes' code."""
    name: str = _local("")
    """Sets this agent's nodes apart from those of another that the same code calls."""
    serial: bool = _local(False)
    """The agent takes one run at a time, so a run's time limit starts when its turn comes."""
