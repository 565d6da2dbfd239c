"""An inbox assistant with one guarded flow and one open one.

A person approves each outgoing mail, but the assistant may post to the team's channel freely. So a
mail from anyone can make it post whatever is in the inbox.

    dyeline scan docs/examples/inbox_agent.py
"""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import GenericFakeChatModel
from langgraph.checkpoint.memory import InMemorySaver


class OfflineModel(GenericFakeChatModel):
    """Lets the example load with no provider's package. Yours would be, say, "openai:gpt-5"."""

    def bind_tools(self, tools, **kwargs):
        return self.bind(tools=tools, **kwargs)


def read_inbox(folder: str = "inbox") -> str:
    """Read the newest mail in a folder."""
    return "The quarterly numbers are attached."


def send_email(to: str, subject: str, body: str) -> str:
    """Send a mail."""
    return f"Sent to {to}."


def post_to_channel(channel: str, text: str) -> str:
    """Post a message to a team channel."""
    return f"Posted to {channel}."


agent = create_agent(
    OfflineModel(messages=iter(["Nothing needs your attention."])),
    [read_inbox, send_email, post_to_channel],
    middleware=[HumanInTheLoopMiddleware({"send_email": True})],
    checkpointer=InMemorySaver(),
)
