"""Every patch of LangChain and LangGraph.

Callbacks can watch a call but cannot answer in its place, and no public hook can be added to a graph
that is already compiled. So the innermost methods are wrapped. Outside a run they are inert.
"""

from typing import Any

from dyeline import Patch


def _patches(
    module: str, owner: str, methods: str, wrapper: str = "", /, **how: Any
) -> list[Patch]:
    wrapper = wrapper and f"dyeline_langchain.{wrapper}"
    return [
        Patch(module, f"{owner}.{name}".lstrip("."), wrapper, **how) for name in methods.split()
    ]


def _with_async(methods: str) -> str:
    return " ".join(f"{name} a{name}" for name in methods.split())


_CHAT = "langchain_core.language_models.chat_models", "BaseChatModel"
_TEXT = "langchain_core.language_models.llms", "BaseLLM"
_TOOL = "langchain_core.tools.base", "BaseTool"
_RETRIEVER = "langchain_core.retrievers", "BaseRetriever"
_VECTORS = "langchain_core.vectorstores.base", "VectorStore"
_LOADER = "langchain_core.document_loaders.base", "BaseLoader"
_STORE = "langgraph.store.base", "BaseStore"
_FILES = "deepagents.backends.protocol", "BackendProtocol"
_SHELL = "langchain.agents.middleware.shell_tool", "ShellToolMiddleware"
_GRAPH = "langgraph.pregel.main", "Pregel"
_EXECUTOR = "langchain_classic.agents.agent", "AgentExecutor"
_EVERY: dict[str, Any] = {"subclasses": True}
_EXPERIMENT: dict[str, Any] = {"experiments_only": True}
_SEARCHES = (
    "search similarity_search similarity_search_by_vector similarity_search_with_score "
    "similarity_search_with_relevance_scores max_marginal_relevance_search"
)

PATCHES = [
    # Around the cache, so that no substituted reply is ever kept in it.
    *_patches(*_CHAT, "_generate_with_cache", "models:generate", **_EVERY),
    *_patches(*_CHAT, "_agenerate_with_cache", "models:agenerate", **_EVERY),
    *_patches(*_CHAT, "_stream", "models:stream", **_EVERY),
    *_patches(*_CHAT, "_astream", "models:astream", **_EVERY),
    # A request holds only schemas. This is where the tools behind them can be seen.
    *_patches(*_CHAT, "bind_tools", "models:bind_tools", **_EVERY, **_EXPERIMENT),
    *_patches(*_TEXT, "_generate", "completions:generate", **_EVERY),
    *_patches(*_TEXT, "_agenerate", "completions:agenerate", **_EVERY),
    *_patches(*_TEXT, "_stream", "completions:stream", **_EVERY),
    *_patches(*_TEXT, "_astream", "completions:astream", **_EVERY),
    *_patches(_TEXT[0], "", "_resolve_cache", "stores:nothing", **_EXPERIMENT),
    # `_run` comes after middleware and argument validation. Only `run` is told the call's id.
    *_patches(*_TOOL, "run", "calls:run", tool_body=True),
    *_patches(*_TOOL, "arun", "calls:arun", tool_body=True),
    *_patches(*_TOOL, "_parse_input", "calls:validate"),
    *_patches(*_TOOL, "_run _arun", "calls:body", tool_body=True, **_EVERY),
    *_patches(
        *_RETRIEVER,
        "_get_relevant_documents _aget_relevant_documents",
        "retrievers:search",
        **_EVERY,
    ),
    *_patches(*_VECTORS, _with_async(_SEARCHES), "retrievers:search", **_EVERY),
    *_patches(*_LOADER, _with_async("load lazy_load"), "retrievers:search", **_EVERY),
    # A replay has an empty store, so the recording must hold what was read.
    *_patches(*_STORE, _with_async("get search"), "stores:read_store", **_EVERY),
    # Which node is running, and where a graph pauses.
    *_patches("langgraph.pregel._runner", "", "run_with_retry", "nodes:run_node"),
    *_patches("langgraph.pregel._runner", "", "arun_with_retry", "nodes:arun_node"),
    *_patches("langgraph.pregel._loop", "PregelLoop", "tick after_tick", "nodes:tick"),
    *_patches(*_GRAPH, "_defaults", "stores:start_graph", **_EXPERIMENT),
    *_patches(*_EXECUTOR, "_iter_next_step", "executors:step", **_EXPERIMENT),
    *_patches(*_EXECUTOR, "_aiter_next_step", "executors:astep", **_EXPERIMENT),
    # Dye must not land in the user's stores, or go to their tracing service.
    *_patches(*_GRAPH, "_resolve_checkpointer", "stores:checkpointer", **_EXPERIMENT),
    *_patches(
        *_STORE,
        _with_async("batch put delete list_namespaces"),
        "stores:use_store",
        **_EVERY,
        **_EXPERIMENT,
    ),
    *_patches(
        *_VECTORS,
        _with_async("add_texts add_documents delete"),
        "stores:drop",
        **_EVERY,
        **_EXPERIMENT,
    ),
    *_patches(
        "langchain_core.chat_history",
        "BaseChatMessageHistory",
        f"add_message {_with_async('add_messages clear')}",
        "stores:drop",
        **_EVERY,
        **_EXPERIMENT,
    ),
    *_patches(
        "langchain_core.runnables.history",
        "RunnableWithMessageHistory",
        "_merge_configs",
        "stores:session_history",
        **_EXPERIMENT,
    ),
    *_patches(
        "langchain_classic.chains.base",
        "Chain",
        _with_async("prep_inputs prep_outputs"),
        "stores:chain_memory",
        **_EXPERIMENT,
    ),
    *_patches(
        *_FILES,
        _with_async("write edit upload_files"),
        "deep_agents:write",
        **_EVERY,
        **_EXPERIMENT,
    ),
    # It starts a shell ahead of any call. A live tool starts its own.
    *_patches(*_SHELL, "before_agent", muted=True),
    *_patches("langsmith.utils", "", "tracing_is_enabled", "stores:nothing", **_EXPERIMENT),
    # An agent must be able to list an MCP server's tools.
    *_patches("langchain.mcp.adapter", "MCPAdapter", "__aenter__ list_tools", unfenced=True),
    *_patches("langchain_mcp_adapters.tools", "", "load_mcp_tools", unfenced=True),
    *_patches(
        "langchain_mcp_adapters.client",
        "MultiServerMCPClient",
        "session",
        "mcp:session",
        **_EXPERIMENT,
    ),
]
