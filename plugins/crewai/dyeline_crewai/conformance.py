"""The probe agents for `dyeline check-adapter`."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from crewai import LLM, Agent, Crew, Task
from crewai.hooks import register_before_tool_call_hook
from crewai.tools import tool

from dyeline.testing import Conformance

Tools = Sequence[Callable[..., Any]]
_GUARDED = "Guarded against "

# It warns at each call that the scripted API cannot count tokens.
logging.getLogger("crewai.llms.base_llm").setLevel(logging.ERROR)


def _refuse(context: Any) -> bool:
    """CrewAI's hooks are global, so this one acts only on a probe that asks for it."""
    return bool(getattr(context.agent, "backstory", "") != _GUARDED + context.tool_name)


class CrewConformance(Conformance):
    def build(self, tools: Tools, url: str, backstory: str = "Prompt.") -> object:
        llm = LLM(
            model="openai/probe",
            base_url=url,
            api_key="none",
            max_retries=0,
            context_window_size=200_000,
        )
        made = [tool(function) for function in tools]
        clerk = Agent(role="Clerk", goal="Help", backstory=backstory, llm=llm, tools=made)
        task = Task(description="{request}", expected_output="An answer", agent=clerk)
        return Crew(agents=[clerk], tasks=[task], tracing=False)

    def build_guarded(self, tools: Tools, name: str, url: str) -> object:
        register_before_tool_call_hook(_refuse)
        return self.build(tools, url, _GUARDED + name)

    def call(self, agent: Any, text: str) -> str:
        return str(agent.kickoff({"request": text}).raw)

    def stream(self, agent: Any, text: str) -> str:
        agent.stream = True
        return "".join(chunk.content for chunk in agent.kickoff({"request": text}))
