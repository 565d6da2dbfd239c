"""Every patch of the OpenAI Agents SDK. Outside a run they are inert.

The SDK's hooks can watch a call but cannot answer in its place, and those given to one run do not
reach the agents that its tools start. A copy of the agent with wrapped tools misses those too.
"""

from typing import Any

from dyeline import Patch


def _patches(module: str, owner: str, names: str, wrapper: str = "", /, **how: Any) -> list[Patch]:
    wrapper = wrapper and f"dyeline_openai_agents.{wrapper}"
    return [
        Patch(f"agents.{module}", f"{owner}.{name}".lstrip("."), wrapper, **how)
        for name in names.split()
    ]


_EVERY: dict[str, Any] = {"subclasses": True}
_EXPERIMENT: dict[str, Any] = {"experiments_only": True}
_INVOKE = "_invoke_function_tool_with_metadata"
_INVOKER = "_FailureHandlingFunctionToolInvoker"
_PROVIDER = "tracing.provider", "TraceProvider"

PATCHES = [
    # `set_default_agent_runner` is one slot for the process, and the user may have filled it.
    *_patches("run", "AgentRunner", "run", "runs:run"),
    *_patches("run", "AgentRunner", "run_streamed", "runs:run_streamed"),
    # No hook encloses a turn, or hears of a pause. These are patched where they are looked up.
    *_patches("run", "", "run_single_turn resolve_interrupted_turn", "runs:turn"),
    *_patches(
        "run_internal.run_loop",
        "",
        "run_single_turn_streamed resolve_interrupted_turn",
        "runs:turn",
    ),
    # An error handler, a stream or a parent agent can each swallow this limit.
    *_patches("exceptions", "MaxTurnsExceeded", "__init__", "runs:out_of_turns", **_EXPERIMENT),
    # A model provider is not asked for an agent that holds a `Model` object.
    *_patches("models.interface", "Model", "get_response", "models:respond", **_EVERY),
    *_patches("models.interface", "Model", "stream_response", "models:stream", **_EVERY),
    # The client is built, and wants a key, before it is known whether the model will be called.
    *_patches("models.openai_provider", "OpenAIProvider", "_get_client", "models:client"),
    # Tools that the SDK built: inside their failure handler, which no guardrail is.
    *_patches("tool", _INVOKER, "__call__", "calls:invoke_built"),
    # Newer versions pause without asking a `needs_approval` function, and do not say so.
    *_patches(
        "tool", _INVOKER, "prepare_arguments", "guards:prepare", optional=True, **_EXPERIMENT
    ),
    # Hand-made tools: their callback is an attribute, so it is met where it is called.
    *_patches("tool", "", _INVOKE, "calls:invoke_handmade"),
    *_patches("run_internal.tool_execution", "", _INVOKE, "calls:invoke_handmade"),
    # The last function before a body that takes the tool as its first argument.
    *_patches("tool", "", "_get_function_tool_invoke_context", "calls:admit", tool_body=True),
    # Every other tool is met here. A sandbox is set up before any tool is asked for.
    *_patches("agent", "AgentBase", "get_all_tools", "runs:held_tools", **_EVERY),
    *_patches(
        "sandbox.runtime_session_manager",
        "SandboxRuntimeSessionManager",
        "ensure_session",
        "runs:no_sandbox",
        **_EXPERIMENT,
    ),
    # A guardrail's result is only reported when the run is over, and a nested run's never.
    *_patches("guardrail", "InputGuardrail", "run", "guards:check_input"),
    *_patches("guardrail", "OutputGuardrail", "run", "guards:check_output"),
    *_patches("tool_guardrails", "ToolInputGuardrail", "run", "guards:check_tool"),
    *_patches("tool_guardrails", "ToolOutputGuardrail", "run", "guards:check_tool"),
    # An agent must be able to list a server's tools. The fence cannot hold a call on that connection.
    *_patches("mcp.server", "MCPServer", "connect cleanup", unfenced=True, **_EVERY),
    *_patches(
        "mcp.server", "MCPServer", "list_tools", "servers:list_tools", unfenced=True, **_EVERY
    ),
    *_patches(
        "mcp.server", "MCPServer", "call_tool", "calls:call_server", tool_body=True, **_EVERY
    ),
    # Dye must not land in the user's sessions, which their own code may write to as well.
    *_patches(
        "memory.session",
        "SessionABC",
        "get_items add_items pop_item clear_session",
        "sessions:use_session",
        **_EVERY,
    ),
    *_patches(
        "extensions.memory.advanced_sqlite_session",
        "AdvancedSQLiteSession",
        "store_run_usage create_branch_from_turn create_branch_from_content delete_branch",
        muted=True,
    ),
    *_patches(
        "memory.openai_responses_compaction_session",
        "OpenAIResponsesCompactionSession",
        "run_compaction",
        muted=True,
    ),
    # `set_tracing_disabled` would also silence the agents that are no part of the experiment.
    *_patches(*_PROVIDER, "create_trace", "tracing:no_trace", **_EVERY, **_EXPERIMENT),
    *_patches(*_PROVIDER, "create_span", "tracing:no_span", **_EVERY, **_EXPERIMENT),
]
