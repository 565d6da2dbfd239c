"""dyeline's plugin for PydanticAI. This module does not import it."""

from collections.abc import Iterable
from typing import Any, get_args

from dyeline import Adapter, Capabilities, Capability, Claim, Framework, Patch, hookimpl
from dyeline.kit import is_instance
from dyeline_pydantic_ai.patches import PATCHES

AGENT = "pydantic_ai.agent.abstract:AbstractAgent"
_PARTS = (
    AGENT,
    "pydantic_ai.capabilities.abstract:AbstractCapability",
    "pydantic_ai.tools:Tool",
    "pydantic_ai.toolsets.abstract:AbstractToolset",
    "pydantic_graph.graph_builder:Graph",
)

CAPABILITIES: Capabilities = {
    **dict.fromkeys(get_args(Capability), Claim("yes")),
    "sink_capture": Claim("partial", "Native tools run at the provider, and are withheld."),
    "guards": Claim("partial", "A scan does not see `ApprovalRequired` raised in a tool's body."),
}


def _adapt(agent: Any) -> Adapter:
    from dyeline_pydantic_ai.adapter import AgentAdapter

    return AgentAdapter(agent)


@hookimpl
def dyeline_frameworks() -> list[Framework]:
    return [
        Framework(
            "pydantic-ai",
            lambda obj: is_instance(obj, AGENT),
            _adapt,
            CAPABILITIES,
            ("pydantic_ai", "pydantic_graph"),
            f"{__name__}.conformance:AgentConformance",
        )
    ]


@hookimpl
def dyeline_patches() -> list[Patch]:
    return PATCHES


@hookimpl
def dyeline_parts(obj: object) -> Iterable[object] | None:
    if not is_instance(obj, *_PARTS):
        return None
    from dyeline_pydantic_ai.topology import parts

    return parts(obj)


@hookimpl
def dyeline_environment() -> dict[str, str]:
    return {
        "PYDANTIC_AI_NO_BANNER": "1",
        "PYDANTIC_AI_NO_VERSION_CHECK": "1",
        "LOGFIRE_SEND_TO_LOGFIRE": "false",
    }
