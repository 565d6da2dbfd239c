"""Every patch of CrewAI.

Its hooks cannot answer in a model's or a tool's place, run before argument validation, and fail
open when they raise. Its events arrive on other threads, after the fact. So the methods themselves
are wrapped. Outside a run they are inert.
"""

from typing import Any

from dyeline import Patch


def _patches(place: str, names: str, wrapper: str = "", /, **how: Any) -> list[Patch]:
    module, _, owner = place.partition(":")
    module = module if module.startswith("crewai_core") else f"crewai.{module}"
    wrapper = wrapper and f"dyeline_crewai.{wrapper}"
    return [Patch(module, f"{owner}.{name}".lstrip("."), wrapper, **how) for name in names.split()]


def _muted(place: str, names: str, **how: Any) -> list[Patch]:
    return _patches(place, names, muted=True, **how)


_EVERY: dict[str, Any] = {"subclasses": True}
_EXPERIMENT: dict[str, Any] = {"experiments_only": True}
_AGENT = "agent.core:Agent"
_ANY_AGENT = "agents.agent_builder.base_agent:BaseAgent"
_EXECUTOR = "agents.agent_executor:AgentExecutor"
_FLOW = "flow.runtime:Flow"
_KNOWLEDGE = "knowledge.knowledge:Knowledge"
_LLM = "llms.base_llm:BaseLLM"
_MEMORY = "memory.unified_memory:Memory"
_OUTPUTS = "utilities.task_output_storage_handler:TaskOutputStorageHandler"
_PERSISTENCE = "flow.persistence.base:FlowPersistence"
_PERSON = "core.providers.human_input:SyncHumanInputProvider"
_CONSOLE = "flow.async_feedback.providers:ConsoleProvider"
_TRACING = "events.listeners.tracing"
_TOOL = "tools.base_tool:BaseTool"

PATCHES = [
    # Each provider has its own `call`. It returns no usage, and the converter goes round it.
    *_patches(_LLM, "call", "models:call", **_EVERY),
    *_patches(_LLM, "acall", "models:acall", **_EVERY),
    *_patches(_LLM, "_track_token_usage_internal", "models:count", **_EVERY),
    *_patches("utilities.internal_instructor:InternalInstructor", "to_pydantic", "models:convert"),
    # Before each call, the prompt is sent to the provider to be counted.
    *_patches(_LLM, "get_input_tokens_count", "models:estimate", **_EVERY),
    # `_run` comes after hooks and argument validation. A decorated function's `run` skips it.
    *_patches(_TOOL, "run arun _run _arun", "bodies:body", tool_body=True, **_EVERY),
    # Only the executors know a call's id, and whether it got as far as the body.
    *_patches(_EXECUTOR, "_execute_single_native_tool_call", "calls:native_method"),
    *_patches("agents.step_executor", "execute_single_native_tool_call", "calls:native"),
    *_patches("agents.agent_executor", "execute_tool_and_check_finality", "calls:parsed"),
    *_patches("agents.step_executor", "execute_tool_and_check_finality", "calls:parsed"),
    *_patches("lite_agent", "execute_tool_and_check_finality", "calls:parsed"),
    *_patches("agents.cache.cache_handler:CacheHandler", "read", "calls:read_cache"),
    *_patches("agents.cache.cache_handler:CacheHandler", "add", "calls:add_cache", **_EXPERIMENT),
    # An agent takes one task at a time, so two delegations at once would fail by chance.
    *_muted(_EXECUTOR, "_should_parallelize_native_tool_calls"),
    # Which node is running, and with which tools.
    *_patches("crew:Crew", "kickoff akickoff", "scopes:crew", **_EXPERIMENT),
    *_patches("task:Task", "_execute_core _aexecute_core", "scopes:task"),
    *_patches("task:Task", "_execute_task_async", "scopes:background_task"),
    *_patches(_ANY_AGENT, "execute_task aexecute_task", "scopes:work", **_EVERY),
    *_patches(_AGENT, "kickoff kickoff_async", "scopes:agent"),
    *_patches("lite_agent:LiteAgent", "kickoff", "scopes:lite_agent"),
    *_patches(_EXECUTOR, "invoke invoke_async", "scopes:executor"),
    *_patches(_FLOW, "kickoff_async", "scopes:flow", **_EXPERIMENT),
    *_patches(_FLOW, "_execute_method", "scopes:method"),
    # What the user's guards decide. CrewAI turns most of it into text for the model.
    *_patches("hooks.dispatch", "_invoke_hook", "guards:hook"),
    *_patches("task", "process_guardrail", "guards:guardrail"),
    *_patches("agent.core", "process_guardrail", "guards:guardrail"),
    *_patches("lite_agent", "process_guardrail", "guards:guardrail"),
    *_patches("agents.agent_executor", "handle_max_iterations_exceeded", "guards:limit"),
    *_patches("lite_agent", "handle_max_iterations_exceeded", "guards:limit"),
    # These read standard input. Setting a provider would displace the user's own.
    *_patches(_PERSON, "handle_feedback handle_feedback_async", "pauses:review"),
    *_patches("hooks.tool_hooks:ToolCallHookContext", "request_human_input", "pauses:approve"),
    *_patches("hooks.llm_hooks:LLMCallHookContext", "request_human_input", "pauses:approve"),
    *_patches(_FLOW, "_request_human_feedback", "pauses:feedback"),
    *_patches(_FLOW, "_resolve_feedback_provider", "pauses:provider"),
    *_patches(_CONSOLE, "request_input", "pauses:question"),
    # An agent must be able to list an MCP server's tools.
    *_patches("mcp.tool_resolver:MCPToolResolver", "_list_tools _resolve_external", "mcp:listing"),
    # Memory and knowledge are read with no tool call, and dye must not land in any store.
    *_patches(_KNOWLEDGE, "query aquery", "stores:query"),
    *_patches(_MEMORY, "recall", "stores:recall"),
    *_patches(_MEMORY, "model_post_init", "stores:open_memory", **_EXPERIMENT),
    *_patches(_MEMORY, "remember", "stores:remember"),
    *_patches(_MEMORY, "remember_many", "stores:remember_many"),
    *_patches(_MEMORY, "extract_memories", "stores:extract"),
    *_patches(_PERSISTENCE, "save_state", "stores:save_state", **_EVERY, **_EXPERIMENT),
    *_patches(_PERSISTENCE, "load_state", "stores:load_state", **_EVERY, **_EXPERIMENT),
    *_muted(_PERSISTENCE, "init_db save_pending_feedback clear_pending_feedback", **_EVERY),
    *_muted(_MEMORY, "forget update reset reset_all"),
    *_muted("memory.storage.lancedb_storage:LanceDBStorage", "__init__"),
    *_muted(_KNOWLEDGE, "add_sources aadd_sources reset areset"),
    *_muted("knowledge.storage.knowledge_storage", "create_client"),
    *_muted("task:Task", "_save_file _save_artifact"),
    *_muted(_AGENT, "_save_kickoff_artifact"),
    *_muted("utilities.file_handler:FileHandler", "log"),
    *_patches(_OUTPUTS, "__init__", "stores:open_outputs", **_EXPERIMENT),
    *_muted(_OUTPUTS, "update reset"),
    *_muted("state.checkpoint_listener", "_do_checkpoint"),
    # Variables would switch these off for the whole process, and `tracing=True` overrides them.
    *_muted("telemetry.telemetry:Telemetry", "_should_execute_telemetry"),
    *_muted("crewai_core.telemetry:Telemetry", "_should_execute_telemetry"),
    *_muted("execution", "_start_tracing"),
    *_muted(f"{_TRACING}.trace_listener:TraceCollectionListener", "__init__ setup_listeners"),
    *_muted(
        f"{_TRACING}.trace_batch_manager:TraceBatchManager",
        "_initialize_backend_batch add_event finalize_batch",
    ),
    *_muted(
        f"{_TRACING}.first_time_trace_handler:FirstTimeTraceHandler", "handle_execution_completion"
    ),
    *_muted("utilities.logger:Logger", "log"),
    *_muted(
        "events.utils.console_formatter:ConsoleFormatter",
        "print handle_llm_stream_chunk _show_version_update_message_if_needed "
        "_show_tracing_disabled_message_if_needed",
    ),
    # A scan makes many calls that reach no provider, and the limiter would sleep for a minute.
    *_muted(
        "utilities.rpm_controller:RPMController",
        "_wait_for_next_minute _reset_request_count stop_rpm_counter",
    ),
]
