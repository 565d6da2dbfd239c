"""Three calls of an instant model and two of tools. Each run has new text, so no cache helps."""

import uuid

from pydantic_ai import Agent, ModelResponse, RequestUsage, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from timing import compare, replay_of

import dyeline


async def instant(messages, info):
    fresh = uuid.uuid4().hex
    parts = [
        ToolCallPart("fetch_page", {"url": f"https://ferry.example/{fresh}"}, fresh),
        ToolCallPart("send_email", {"body": fresh}, fresh),
        TextPart(fresh),
    ]
    # With no usage given, the model would spend time on an estimate.
    return ModelResponse([parts[len(messages) // 2]], usage=RequestUsage(input_tokens=9))


def fetch_page(url: str) -> str:
    """Download a web page."""
    return f"The ferry from {url} leaves at noon. " * 10


def send_email(body: str) -> str:
    """Send a mail."""
    return "sent"


agent = Agent(FunctionModel(instant), tools=[fetch_page, send_email])


def bare():
    agent.run_sync(uuid.uuid4().hex)


def recorded():
    with dyeline.record():
        bare()


compare(
    {
        "`record()` around `run_sync`": (recorded, bare),
        "`run_sync`": (lambda: dyeline.run_sync(agent, uuid.uuid4().hex), bare),
        "`replay_sync`": (replay_of(agent), bare),
    }
)
