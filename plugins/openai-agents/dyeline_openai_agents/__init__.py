"""dyeline's plugin for the OpenAI Agents SDK. This module does not import the SDK."""

from collections.abc import Iterable
from typing import Any, get_args

from dyeline import Adapter, Capabilities, Capability, Claim, Framework, Patch, hookimpl
from dyeline.kit import is_instance
from dyeline_openai_agents.patches import PATCHES

_AGENT = "agents.agent:Agent"
_PARTS = (
    _AGENT,
    "agents.tool:FunctionTool",
    "agents.lifecycle:RunHooksBase",
    "agents.run_config:RunConfig",
    f"{__name__}.servers:Served",
)

CAPABILITIES: Capabilities = {
    **dict.fromkeys(get_args(Capability), Claim("yes")),
    "model_calls": Claim("partial", "Realtime and voice models are not seen."),
    "tool_calls": Claim(
        "partial", "Hosted and computer tools make no steps, and experiments withhold them."
    ),
}


def _accepts(obj: object) -> bool:
    return is_instance(obj, _AGENT)


def _adapt(agent: Any) -> Adapter:
    from dyeline_openai_agents.adapter import AgentAdapter

    return AgentAdapter(agent)


@hookimpl
def dyeline_frameworks() -> list[Framework]:
    kit = f"{__name__}.conformance:AgentConformance"
    return [Framework("openai-agents", _accepts, _adapt, CAPABILITIES, ("agents",), kit)]


@hookimpl
def dyeline_patches() -> list[Patch]:
    return PATCHES


@hookimpl
def dyeline_parts(obj: object) -> Iterable[object] | None:
    is_hooks_class = isinstance(obj, type) and any(
        c.__name__ == "RunHooksBase" for c in obj.__mro__
    )
    if not (is_hooks_class or is_instance(obj, *_PARTS)):
        return None
    from dyeline_openai_agents.topology import parts

    return parts(obj)


@hookimpl
def dyeline_environment() -> dict[str, str]:
    # The SDK imports LiteLLM for a "litellm/..." model, and that import downloads a price list.
    return {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
