"""The probe agents for `dyeline check-adapter`."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI
from openai.types.responses import ResponseTextDeltaEvent

from dyeline.testing import Conformance

Tools = Sequence[Callable[..., Any]]


class AgentConformance(Conformance):
    def build(self, tools: Tools, url: str) -> object:
        return self.build_guarded(tools, "", url)

    def build_guarded(self, tools: Tools, name: str, url: str) -> object:
        set_tracing_disabled(True)  # some probes are real runs, which the SDK would upload
        client = AsyncOpenAI(base_url=url, api_key="none", max_retries=0)
        return Agent(
            "probe",
            model=OpenAIChatCompletionsModel("probe", client),
            tools=[function_tool(tool, needs_approval=tool.__name__ == name) for tool in tools],
        )

    def call(self, agent: Any, text: str) -> str:
        return str(asyncio.run(Runner.run(agent, text)).final_output)

    def stream(self, agent: Any, text: str) -> str:
        async def read() -> str:
            events = Runner.run_streamed(agent, text).stream_events()
            raw = [getattr(event, "data", None) async for event in events]
            return "".join(one.delta for one in raw if isinstance(one, ResponseTextDeltaEvent))

        return asyncio.run(read())
