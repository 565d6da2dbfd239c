"""dyeline's plugin for CrewAI. This module does not import it."""

from collections.abc import Iterable
from typing import Any, get_args

from dyeline import Adapter, Capabilities, Capability, Claim, Framework, Patch, hookimpl
from dyeline.kit import attribute, is_instance, is_users, scratch_path
from dyeline_crewai.patches import PATCHES

_FLOW = "crewai.flow.runtime:Flow"
_AGENTS = ("crewai.crew:Crew", "crewai.agent.core:Agent", _FLOW)
_PARTS = (
    *_AGENTS,
    "crewai.agents.agent_builder.base_agent:BaseAgent",
    "crewai.lite_agent:LiteAgent",
    "crewai.task:Task",
    "crewai.tools.base_tool:BaseTool",
    "dyeline_crewai.tools:Coworker",
)

CAPABILITIES: Capabilities = {
    **dict.fromkeys(get_args(Capability), Claim("yes")),
    "model_calls": Claim(
        "partial", "Embedding calls, and calls that a provider's client repeats, are not steps."
    ),
    "usage": Claim("partial", "A custom BaseLLM has usage only if it reports it to CrewAI."),
    "guards": Claim(
        "partial", "A pause can be answered only if the crew, agent or Flow itself is the target."
    ),
}


def is_project(obj: object) -> bool:
    """Whether this is a `@CrewBase` class, or an instance of one."""
    cls = obj if isinstance(obj, type) else type(obj)
    return is_instance(cls, "crewai.project.crew_base:CrewBaseMeta")


def _is_flow_class(obj: object) -> bool:
    return is_instance(obj, "crewai.flow.runtime:FlowMeta") and is_users(obj)


def _accepts(obj: object) -> bool:
    return (
        is_instance(obj, *_AGENTS)
        or _is_flow_class(obj)
        or (is_project(obj) and attribute(obj, "crew") is not None)
    )


def _adapt(agent: Any) -> Adapter:
    from dyeline_crewai.adapter import CrewAIAdapter

    return CrewAIAdapter(agent)


@hookimpl
def dyeline_frameworks() -> list[Framework]:
    kit = f"{__name__}.conformance:CrewConformance"
    return [Framework("crewai", _accepts, _adapt, CAPABILITIES, ("crewai", "crewai_core"), kit)]


@hookimpl
def dyeline_patches() -> list[Patch]:
    return PATCHES


@hookimpl
def dyeline_parts(obj: object) -> Iterable[object] | None:
    is_tool_class = isinstance(obj, type) and any(
        base.__module__ == "crewai.tools.base_tool" for base in obj.__mro__[1:]
    )
    if not (is_instance(obj, *_PARTS) or is_tool_class or _is_flow_class(obj) or is_project(obj)):
        return None
    from dyeline_crewai.parts import parts

    return parts(obj)


@hookimpl
def dyeline_environment() -> dict[str, str]:
    return {
        "CREWAI_DISABLE_TELEMETRY": "true",
        "CREWAI_DISABLE_VERSION_CHECK": "true",
        "CREWAI_TRACING_ENABLED": "false",
        # CrewAI makes this folder as it is imported, by default in the user's home.
        "CREWAI_STORAGE_DIR": str(scratch_path() / "crewai"),
    }
