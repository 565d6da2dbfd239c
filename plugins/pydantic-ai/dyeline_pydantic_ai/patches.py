"""Every patch of PydanticAI.

Its public hooks are capabilities and `Agent.override`. Both are given to one agent at a time, so
they miss a delegate and an agent that a function builds. A capability's tool hooks also sit outside
the user's wrapper toolsets, whose guards a stub would then skip. Outside a run, patches are inert.
"""

from typing import Any

from dyeline import Patch


def _patches(module: str, paths: str, wrapper: str = "", /, **how: Any) -> list[Patch]:
    wrapper = wrapper and f"dyeline_pydantic_ai.{wrapper}"
    return [Patch(module, path, wrapper, **how) for path in paths.split()]


_AGENT = "pydantic_ai.agent"
_MODELS = "pydantic_ai.models"
_TOOLSETS = "pydantic_ai.toolsets.abstract"
_MANAGER = "pydantic_ai.tool_manager"
_OUTPUT = "pydantic_ai._output"
_MCP = "pydantic_ai.mcp"
_EVERY: dict[str, Any] = {"subclasses": True}
_EXPERIMENT: dict[str, Any] = {"experiments_only": True}
_NEWER: dict[str, Any] = {"optional": True}
_STORE_METHODS = (
    "load_entries save branch fork list_conversations update delete "
    "read_history read_record read_records read_entry write_record write_details delete_record"
)

PATCHES = [
    # Every way to run an agent goes through `iter`.
    *_patches(_AGENT, "Agent.iter", "runs:iterate"),
    # An agent's first run names it after a variable, and its id in the map must not change then.
    *_patches(f"{_AGENT}.abstract", "AbstractAgent._infer_name", "names:infer_name"),
    # Naming an output type for one run is refused where the agent has output validators.
    *_patches(_AGENT, "Agent._prepare_output_schema", "runs:output_schema", **_EXPERIMENT),
    # Below the hooks, and below wrapper and fallback models: one call is one request.
    *_patches(_MODELS, "Model.request", "models:request", **_EVERY),
    *_patches(_MODELS, "Model.request_stream", "models:request_stream", **_EVERY),
    *_patches(_MODELS, "Model.count_tokens", "models:count_tokens", **_EVERY, **_EXPERIMENT),
    # Only the listing tells which toolset carries a tool out, and which ones merely pass it on.
    *_patches(_TOOLSETS, "AbstractToolset.get_tools", "toolsets:get_tools", **_EVERY),
    *_patches(
        _TOOLSETS, "AbstractToolset.call_tool", "toolsets:call_tool", tool_body=True, **_EVERY
    ),
    # These two know a tool by the identity of its validator, which the listing stands in for.
    *_patches(
        "pydantic_ai.toolsets._definition_gate",
        "_check_server_schema",
        "toolsets:unlisted",
        **_NEWER,
    ),
    *_patches(
        "pydantic_ai.durable_exec._engine_support",
        "_validating_function_schema",
        "toolsets:unlisted",
        **_NEWER,
    ),
    # A toolset of the user's may go straight to `tool.call_func`, which is this.
    *_patches(
        "pydantic_ai._function_schema", "FunctionSchema.call", "toolsets:call_func", tool_body=True
    ),
    # These come after `process_tool_call`. The tools of MCP apps use only the second.
    *_patches(_MCP, "MCPToolset.direct_call_tool", "toolsets:call_server", tool_body=True),
    *_patches(_MCP, "MCPToolset._call_tool_checked", "toolsets:call_app", tool_body=True, **_NEWER),
    *_patches(
        _MCP, "MCPToolset.__aenter__ MCPToolset.__aexit__ MCPToolset.list_tools", unfenced=True
    ),
    # Output functions run like tools, in every output mode, but pass through no toolset.
    *_patches(_OUTPUT, "execute_output_function", "outputs:call_function"),
    *_patches(_OUTPUT, "execute_choice_action", "outputs:call_action", **_NEWER),
    *_patches(_OUTPUT, "OutputValidator.validate", "guards:validate_output"),
    # The model is told of a refusal and of a schema error alike. Here they can be told apart.
    *_patches(_MANAGER, "ToolManager._resolve_tool", "guards:resolve"),
    *_patches(_MANAGER, "ToolManager._run_validate_hooks", "guards:validate"),
    *_patches(_MANAGER, "ToolManager.execute_tool_call", "guards:execute"),
    *_patches(_MANAGER, "ToolManager.resolve_deferred_tool_calls", "deferred:resolve"),
    # Dye must not land in the user's conversations, or go to their tracing service. Spans are
    # dropped in the SDK, because `instrument` is only one of the ways that they get there.
    *_patches(
        "pydantic_ai.conversation_store",
        " ".join(f"ConversationStore.{name}" for name in _STORE_METHODS.split()),
        "residue:use_store",
        **_EVERY,
        **_EXPERIMENT,
        **_NEWER,
    ),
    *_patches(
        "pydantic_ai.conversation_store",
        "ConversationStore.load",
        "residue:load",
        **_EVERY,
        **_NEWER,
    ),
    *_patches("opentelemetry.sdk.trace", "Tracer.start_span", "residue:no_span", **_EXPERIMENT),
    *_patches(
        "opentelemetry.sdk.metrics._internal.instrument",
        "Histogram.record",
        "residue:nothing",
        **_EXPERIMENT,
        **_NEWER,
    ),
    # The banner also starts a check for a newer version.
    *_patches("pydantic_ai._display", "banner_pending", "residue:nothing", **_EXPERIMENT, **_NEWER),
]
