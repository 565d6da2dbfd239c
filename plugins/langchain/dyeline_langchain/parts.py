"""What each of LangChain's objects means for the map."""

from collections.abc import Iterable
from typing import Any

from langchain_core.runnables import RunnableBinding
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from dyeline import Edge, Gap
from dyeline.kit import is_instance
from dyeline_langchain.executors import describe_executor
from dyeline_langchain.graphs import describe_graph, describe_task
from dyeline_langchain.kinds import EXECUTOR, TASK, is_source
from dyeline_langchain.requests import offered_with
from dyeline_langchain.retrievers import describe_retriever
from dyeline_langchain.runnables import inner_parts
from dyeline_langchain.tools import describe_tool


def parts(obj: Any) -> Iterable[object]:
    if isinstance(obj, BaseTool):
        return [describe_tool(obj)]
    if is_source(obj):
        return [describe_retriever(obj)]
    if isinstance(obj, Pregel):
        return [describe_graph(obj)]
    if is_instance(obj, TASK):
        return describe_task(obj)
    if is_instance(obj, EXECUTOR):
        return [describe_executor(obj)]
    if is_instance(obj, "langgraph.pregel.remote:RemoteGraph"):
        what = f"The graph {obj.name} runs on a server, where dyeline sees nothing."
        return [Gap(what, "Scan that graph in its own project.", hides=True)]
    found = list(inner_parts(obj) or ())
    if isinstance(obj, ToolNode):
        found += [Edge("uses_tool", "", name, passive=True) for name in obj.tools_by_name]
    elif isinstance(obj, RunnableBinding):
        found += offered_with(obj.kwargs)[0]
    return found
