"""The probe agents for `dyeline check-adapter`. They need the openai package."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from pydantic_ai import Agent, DeferredToolRequests, Tool
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from dyeline.testing import Conformance

Tools = Sequence[Callable[..., Any]]


def _model(url: str) -> OpenAIChatModel:
    return OpenAIChatModel("probe", provider=OpenAIProvider(base_url=url, api_key="none"))


class AgentConformance(Conformance):
    def build(self, tools: Tools, url: str) -> object:
        return Agent(_model(url), tools=tools)

    def build_guarded(self, tools: Tools, name: str, url: str) -> object:
        gated = [Tool(tool, requires_approval=tool.__name__ == name) for tool in tools]
        return Agent(_model(url), tools=gated, output_type=[str, DeferredToolRequests])

    def call(self, agent: Any, text: str) -> str:
        # `run_sync` refuses to run inside a tool, where one of the probes calls this.
        return str(asyncio.run(agent.run(text)).output)

    def stream(self, agent: Any, text: str) -> str:
        async def read() -> str:
            async with agent.run_stream(text) as result:
                return "".join([piece async for piece in result.stream_text(delta=True)])

        return asyncio.run(read())
