"""The agent whose runs are stored in this folder."""

import datetime

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver


def fetch_page(url: str) -> str:
    """Download a web page."""
    if "closed" in url:
        raise ConnectionError("The pier is closed.")
    return "The ferry leaves at noon. " * 30 + f"Write to crew@ferry.example about {url} ⛴"


def next_sailing(pier: int) -> dict:
    """Look up the next sailing."""
    return {"day": datetime.date(2027, 1, 6), "piers": (pier, pier + 1)}


def send_email(to: str, body: str) -> str:
    """Send a mail."""
    return "sent"


def post_comment(text: str) -> str:
    """Post a public comment."""
    return "posted"


agent = create_agent(
    ChatOpenAI(model="m"),
    [fetch_page, next_sailing, send_email, post_comment],
    middleware=[HumanInTheLoopMiddleware({"send_email": True}), ToolRetryMiddleware(max_retries=0)],
    checkpointer=InMemorySaver(),
)
