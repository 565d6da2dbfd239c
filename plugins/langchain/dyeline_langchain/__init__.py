"""dyeline's plugin for LangChain and LangGraph. This module imports neither."""

from collections.abc import Iterable
from typing import get_args

from dyeline import Adapter, Capabilities, Capability, Claim, Framework, Patch, hookimpl
from dyeline.kit import is_instance
from dyeline_langchain.kinds import GRAPH, is_chain, is_created_agent, is_part
from dyeline_langchain.patches import PATCHES

_PACKAGES = ("langchain", "langchain_classic", "langchain_core", "langgraph", "langsmith")

CAPABILITIES: Capabilities = {
    **dict.fromkeys(get_args(Capability), Claim("yes")),
    "tool_calls": Claim(
        "partial",
        "A real run misses a tool's function that a node calls directly. Experiments hold it.",
    ),
    "guards": Claim(
        "partial", "Checks inside a tool's body, `interrupt()` among them, do not run in a scan."
    ),
}


def _adapt(agent: object) -> Adapter:
    from dyeline_langchain.adapters import adapt

    return adapt(agent)


@hookimpl
def dyeline_frameworks() -> list[Framework]:
    return [
        Framework(name, accepts, _adapt, CAPABILITIES, _PACKAGES, f"{__name__}.conformance:{kit}")
        for name, accepts, kit in (
            ("langchain", lambda obj: is_created_agent(obj) or is_chain(obj), "AgentConformance"),
            ("langgraph", lambda obj: is_instance(obj, GRAPH), "GraphConformance"),
        )
    ]


@hookimpl
def dyeline_patches() -> list[Patch]:
    return PATCHES


@hookimpl
def dyeline_parts(obj: object) -> Iterable[object] | None:
    if not is_part(obj):
        return None
    from dyeline_langchain.parts import parts

    return parts(obj)
