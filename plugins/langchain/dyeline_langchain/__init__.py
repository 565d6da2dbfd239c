"""dyeline's plugin for LangChain and LangGraph. This module imports neither."""

from collections.abc import Iterable
from typing import Any, get_args

from dyeline import Adapter, Capabilities, Capability, Claim, Framework, Patch, hookimpl
from dyeline.kit import is_instance, is_users
from dyeline_langchain.patches import PATCHES

_PACKAGES = ("langchain", "langchain_classic", "langchain_core", "langgraph", "langsmith")
_GRAPH = "langgraph.pregel.main:Pregel"
_RUNNABLE = "langchain_core.runnables.base:Runnable"
_CHAINS = (
    "langchain_classic.chains.base:Chain",
    "langchain_core.runnables.base:RunnableLambda",
    "langchain_core.runnables.base:RunnableSequence",
    "langchain_core.runnables.branch:RunnableBranch",
    "langchain_core.runnables.history:RunnableWithMessageHistory",
)
_PIECES = (
    "langchain_core.language_models.base:BaseLanguageModel",
    "langchain_core.output_parsers.base:BaseLLMOutputParser",
    "langchain_core.retrievers:BaseRetriever",
    "langchain_core.tools.base:BaseTool",
)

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


def is_created_agent(obj: Any) -> bool:
    """Whether `create_agent` built this graph."""
    if not is_instance(obj, _GRAPH):
        return False
    metadata = (obj.config or {}).get("metadata", {})
    return bool(metadata.get("ls_integration") == "langchain_create_agent")


def _is_chain(obj: Any) -> bool:
    if not is_instance(obj, _RUNNABLE) or is_instance(obj, *_PIECES):
        return False
    # `with_config`, `with_retry` and `with_fallbacks` wrap an agent just as they wrap a model.
    inner = vars(obj).get("bound") or vars(obj).get("runnable")
    return (
        is_instance(obj, *_CHAINS)
        or is_instance(inner, _GRAPH)
        or _is_chain(inner)
        or (is_users(obj) and not is_instance(obj, _GRAPH))
    )


def _adapt(agent: object) -> Adapter:
    from dyeline_langchain.adapters import adapt

    return adapt(agent)


@hookimpl
def dyeline_frameworks() -> list[Framework]:
    return [
        Framework(name, accepts, _adapt, CAPABILITIES, _PACKAGES, f"{__name__}.conformance:{kit}")
        for name, accepts, kit in (
            ("langchain", lambda obj: is_created_agent(obj) or _is_chain(obj), "AgentConformance"),
            ("langgraph", lambda obj: is_instance(obj, _GRAPH), "GraphConformance"),
        )
    ]


@hookimpl
def dyeline_patches() -> list[Patch]:
    return PATCHES


@hookimpl
def dyeline_parts(obj: object) -> Iterable[object] | None:
    if not is_instance(
        obj,
        _RUNNABLE,
        "langchain_classic.agents.agent:BaseMultiActionAgent",
        "langchain_classic.agents.agent:BaseSingleActionAgent",
        "langchain_core.vectorstores.base:VectorStore",
    ):
        return None
    from dyeline_langchain.parts import parts

    return parts(obj)
