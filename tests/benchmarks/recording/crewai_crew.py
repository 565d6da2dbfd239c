"""Three calls of an instant model and two of tools. Each run has new text, so no cache helps."""

import json
import os
import tempfile
import uuid

from timing import compare, replay_of

import dyeline

storage = tempfile.TemporaryDirectory()
os.environ |= {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "CREWAI_STORAGE_DIR": storage.name,
}

from crewai import Agent, BaseLLM, Crew, Task  # noqa: E402 (it reads the variables on import)
from crewai.tools import tool  # noqa: E402


class Instant(BaseLLM):
    def supports_function_calling(self):
        return True

    def get_input_tokens_count(self, *args, **kwargs):
        return 1

    def call(self, messages, **options):
        fresh = uuid.uuid4().hex
        calls = [("fetch_page", {"url": fresh}), ("send_email", {"body": fresh})]
        for name, args in calls[sum(message["role"] == "tool" for message in messages) :]:
            return [{"id": fresh, "function": {"name": name, "arguments": json.dumps(args)}}]
        return fresh


@tool
def fetch_page(url: str) -> str:
    """Download a web page."""
    return f"The ferry from {url} leaves at noon. " * 10


@tool
def send_email(body: str) -> str:
    """Send a mail."""
    return "sent"


clerk = Agent(
    role="Clerk",
    goal="Help",
    backstory="Prompt.",
    llm=Instant(model="instant"),
    tools=[fetch_page, send_email],
)
crew = Crew(
    agents=[clerk], tasks=[Task(description="{request}", expected_output="Done", agent=clerk)]
)


def bare():
    crew.kickoff({"request": uuid.uuid4().hex})


def first():
    """Each run is on a copy, so it builds the agent's executor, as a crew's first kickoff does."""
    clerk.agent_executor = None
    bare()


def run():
    dyeline.run_sync(crew, uuid.uuid4().hex)


def recorded():
    with dyeline.record():
        bare()


compare(
    {
        "`record()` around `kickoff`": (recorded, bare),
        "`run_sync`": (run, bare),
        "`run_sync`, against a first kickoff": (run, first),
        "`replay_sync`": (replay_of(crew), bare),
    },
    size=10,
)
