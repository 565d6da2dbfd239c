"""Three calls of an instant model and two of tools. Each run has new text, so no cache helps."""

import asyncio
import uuid

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from timing import compare, replay_of

import dyeline


class Instant(BaseChatModel):
    @property
    def _llm_type(self):
        return "instant"

    def bind_tools(self, tools, **kwargs):
        return self.bind(tools=SCHEMAS)

    def _generate(self, messages, *args, **kwargs):
        fresh = uuid.uuid4().hex
        calls = [
            ("fetch_page", {"url": f"https://ferry.example/{fresh}"}),
            ("send_email", {"body": fresh}),
        ]
        chosen = [{"name": n, "args": a, "id": fresh} for n, a in calls[len(messages) // 2 :][:1]]
        return ChatResult(generations=[ChatGeneration(message=AIMessage(fresh, tool_calls=chosen))])


def fetch_page(url: str) -> str:
    """Download a web page."""
    return f"The ferry from {url} leaves at noon. " * 10


def send_email(body: str) -> str:
    """Send a mail."""
    return "sent"


SCHEMAS = [convert_to_openai_tool(tool) for tool in (fetch_page, send_email)]
agent = create_agent(Instant(), [fetch_page, send_email])
loop = asyncio.new_event_loop()


def bare():
    agent.invoke({"messages": [uuid.uuid4().hex]})


def bare_async():
    loop.run_until_complete(agent.ainvoke({"messages": [uuid.uuid4().hex]}))


def recorded(call):
    with dyeline.record():
        call()


compare(
    {
        "`record()` around `invoke`": (lambda: recorded(bare), bare),
        "`record()` around `ainvoke`": (lambda: recorded(bare_async), bare_async),
        "`run_sync`": (lambda: dyeline.run_sync(agent, uuid.uuid4().hex), bare),
        "`replay_sync`": (replay_of(agent), bare),
    }
)
