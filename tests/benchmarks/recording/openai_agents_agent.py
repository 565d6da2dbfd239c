"""Three calls of an instant model and two of tools. Each run has new text, so no cache helps."""

import asyncio
import json
import uuid

from agents import Agent, Model, ModelResponse, Runner, Usage, function_tool, set_tracing_disabled
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage
from timing import compare, replay_of

import dyeline


class Instant(Model):
    async def get_response(self, system_instructions, input, **options):
        fresh = uuid.uuid4().hex
        calls = [
            ("fetch_page", {"url": f"https://ferry.example/{fresh}"}),
            ("send_email", {"body": fresh}),
        ]
        output = [
            ResponseFunctionToolCall(
                type="function_call", name=name, arguments=json.dumps(args), call_id=fresh
            )
            for name, args in calls[len(input) // 2 :][:1]
        ] or [
            ResponseOutputMessage(
                id=fresh,
                type="message",
                role="assistant",
                status="completed",
                content=[{"type": "output_text", "text": fresh, "annotations": []}],
            )
        ]
        return ModelResponse(output, Usage(), None)

    def stream_response(self, *args, **options):
        raise NotImplementedError


@function_tool
def fetch_page(url: str) -> str:
    """Download a web page."""
    return f"The ferry from {url} leaves at noon. " * 10


@function_tool
def send_email(body: str) -> str:
    """Send a mail."""
    return "sent"


set_tracing_disabled(True)
agent = Agent("assistant", model=Instant(), tools=[fetch_page, send_email])
loop = asyncio.new_event_loop()


def bare():
    loop.run_until_complete(Runner.run(agent, uuid.uuid4().hex))


def recorded():
    with dyeline.record():
        bare()


compare(
    {
        "`record()` around `Runner.run`": (recorded, bare),
        "`run_sync`": (lambda: dyeline.run_sync(agent, uuid.uuid4().hex), bare),
        "`replay_sync`": (replay_of(agent), bare),
    }
)
