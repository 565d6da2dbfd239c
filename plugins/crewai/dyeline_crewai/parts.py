"""What each of CrewAI's objects means for the map."""

from collections.abc import Iterable
from typing import Any

from crewai import Crew, Task
from crewai.agents.agent_builder.base_agent import BaseAgent
from crewai.flow.runtime import Flow
from crewai.tools.base_tool import BaseTool

from dyeline_crewai import is_project
from dyeline_crewai.crews import describe_agent, describe_crew
from dyeline_crewai.flows import describe_flow
from dyeline_crewai.tools import Coworker, describe, describe_class


def parts(obj: Any) -> Iterable[object]:
    cls = obj if isinstance(obj, type) else type(obj)
    if is_project(obj):
        # Building its crew could start servers and register hooks, so only its code is read.
        return [member for name, member in vars(cls).items() if not name.startswith("_")]
    if issubclass(cls, BaseTool):
        return describe_class(cls) if obj is cls else [describe(obj)]
    if issubclass(cls, Flow):
        return [] if cls.is_crewai_internal else [describe_flow(obj)]
    if isinstance(obj, Crew):
        return [describe_crew(obj)]
    if isinstance(obj, Coworker):
        return [describe_agent(obj.agent, coworker=True)]
    if isinstance(obj, BaseAgent):
        return [describe_agent(obj)]
    return [*(obj.tools or ()), *([obj.agent, obj.callback] if isinstance(obj, Task) else ())]
