"""What is inside a runnable."""

from collections.abc import Iterable
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from dyeline.kit import attribute, is_instance, is_users
from dyeline_langchain.kinds import CLASSIC_AGENTS, is_source
from dyeline_langchain.tools import describe_tool

_ENTRY_POINTS = ("invoke", "ainvoke", "_call", "_acall", "plan", "aplan")


def inner_parts(obj: Any) -> Iterable[object] | None:
    """The runnables, tools and functions that a runnable is made of, or None for anything else."""
    if isinstance(obj, BaseLanguageModel) or is_source(obj):
        return ()
    if isinstance(obj, BaseTool):
        return describe_tool(obj).bodies
    if isinstance(obj, ToolNode):
        return [*obj.tools_by_name.values(), obj._wrap_tool_call, obj._awrap_tool_call]
    if isinstance(obj, Pregel):
        return [node.bound for node in obj.nodes.values()]
    if isinstance(obj, Runnable) or is_instance(obj, *CLASSIC_AGENTS):
        own = [attribute(obj, name) for name in _ENTRY_POINTS] if is_users(obj) else []
        return [*vars(obj).values(), *own]
    return None
