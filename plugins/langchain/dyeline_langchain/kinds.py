"""Tells LangChain's objects apart. This module does not import it."""

from typing import Any

from dyeline.kit import is_instance, is_users

GRAPH = "langgraph.pregel.main:Pregel"
TASK = "langgraph.func:_TaskFunction"
APPROVAL = "langchain.agents.middleware.human_in_the_loop:HumanInTheLoopMiddleware"
EXECUTOR = "langchain_classic.agents.agent:AgentExecutor"
MIDDLEWARE = "langchain.agents.middleware.types:AgentMiddleware"
_RUNNABLE = "langchain_core.runnables.base:Runnable"
_CHAINS = (
    "langchain_classic.chains.base:Chain",
    "langchain_core.runnables.base:RunnableLambda",
    "langchain_core.runnables.base:RunnableSequence",
    "langchain_core.runnables.branch:RunnableBranch",
    "langchain_core.runnables.history:RunnableWithMessageHistory",
)
CLASSIC_AGENTS = (
    "langchain_classic.agents.agent:BaseMultiActionAgent",
    "langchain_classic.agents.agent:BaseSingleActionAgent",
)
_SOURCES = (
    "langchain_core.document_loaders.base:BaseLoader",
    "langchain_core.retrievers:BaseRetriever",
    "langchain_core.vectorstores.base:VectorStore",
)
_PIECES = (
    "langchain_core.language_models.base:BaseLanguageModel",
    "langchain_core.output_parsers.base:BaseLLMOutputParser",
    "langchain_core.retrievers:BaseRetriever",
    "langchain_core.tools.base:BaseTool",
)


def is_created_agent(obj: Any) -> bool:
    """Whether `create_agent` built this graph."""
    node = obj.nodes.get("model") if is_instance(obj, GRAPH) else None
    return getattr(node and function_of(node.bound), "__module__", "") == "langchain.agents.factory"


def is_source(obj: object) -> bool:
    """Whether this is a retriever, a vector store, a document loader or a loader's class."""
    if isinstance(obj, type):
        return any(f"{base.__module__}:{base.__name__}" == _SOURCES[0] for base in obj.__mro__[1:])
    return is_instance(obj, *_SOURCES)


def is_part(obj: object) -> bool:
    """Whether this means something for the map."""
    return is_instance(obj, _RUNNABLE, TASK, *CLASSIC_AGENTS) or is_source(obj)


def function_of(runnable: Any) -> Any:
    return getattr(runnable, "func", None) or getattr(runnable, "afunc", None)


def unwrapped_runnable(runnable: Any) -> Any:
    """What is inside `with_config`, `with_retry` and `with_fallbacks`."""
    inner = vars(runnable).get("bound") or vars(runnable).get("runnable")
    return unwrapped_runnable(inner) if is_instance(inner, _RUNNABLE) else runnable


def is_chain(obj: Any) -> bool:
    if not is_instance(obj, _RUNNABLE) or is_instance(obj, *_PIECES):
        return False
    inner = unwrapped_runnable(obj)
    return (
        is_instance(obj, *_CHAINS)
        or (inner is not obj and (is_instance(inner, GRAPH) or is_chain(inner)))
        or (is_users(obj) and not is_instance(obj, GRAPH))
    )
