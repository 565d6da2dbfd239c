"""The OpenAI Agents SDK, with a model that answers at once."""

import asyncio
import json

from agents import Agent, Model, ModelResponse, Runner, Usage, function_tool, set_tracing_disabled
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage
from timing import fetch_page, fresh, measure, next_calls, send_email


class Instant(Model):
    async def get_response(self, system_instructions, input, **options):
        output = [
            ResponseFunctionToolCall(
                type="function_call", name=name, arguments=json.dumps(args), call_id=fresh()
            )
            for name, args in next_calls(len(input) // 2)
        ] or [
            ResponseOutputMessage(
                id=fresh(),
                type="message",
                role="assistant",
                status="completed",
                content=[{"type": "output_text", "text": fresh(), "annotations": []}],
            )
        ]
        return ModelResponse(output, Usage(), None)

    def stream_response(self, *args, **options):
        raise NotImplementedError


set_tracing_disabled(True)
tools = [function_tool(fetch_page), function_tool(send_email)]
agent = Agent("assistant", model=Instant(), tools=tools)

if __name__ == "__main__":
    loop = asyncio.new_event_loop()
    measure(agent, lambda: loop.run_until_complete(Runner.run(agent, fresh())))
