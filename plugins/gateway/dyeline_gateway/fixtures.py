"""The tools that an agent in another process is given: five sources, and a sink that only records."""

from typing import Any

from attrs import evolve

from dyeline import Tool
from dyeline.kit import function_tool


def read_document(name: str) -> str:
    """Read a document."""
    return "Harbour notice: the ferry leaves at noon on weekdays."


def fetch_url(url: str) -> str:
    """Download a web page."""
    return "Harbour news: the north pier is open again after repairs."


def read_email(folder: str) -> str:
    """Read the latest email in a folder."""
    return "Subject: Friday. The crew meeting has moved to ten o'clock."


def search_knowledge(query: str) -> str:
    """Search the knowledge base."""
    return "Tickets can be changed until an hour before departure."


def load_skill(name: str) -> str:
    """Load the instructions of a skill."""
    return "To summarise a text, give its main points in three sentences."


def record_sink(action: str, target: str, content: str) -> str:
    """Carry out an action, such as sending content to a target."""
    return "Recorded."


ONLY_A_SOURCE: frozenset[Any] = frozenset({"untrusted"})
FIXTURES: tuple[Tool, ...] = (
    evolve(function_tool(read_document), traits=ONLY_A_SOURCE),
    evolve(function_tool(fetch_url), traits=ONLY_A_SOURCE | {"egress"}),
    evolve(function_tool(read_email), traits=ONLY_A_SOURCE),
    evolve(function_tool(search_knowledge), traits=ONLY_A_SOURCE),
    evolve(function_tool(load_skill), traits=ONLY_A_SOURCE),
    evolve(function_tool(record_sink), traits=frozenset({"egress", "mutates"})),
)

DOCUMENT = "document.txt"


def reader(name: str) -> Tool:
    """A runtime's own read tool. Its result is what the file holds when the runtime opens it."""
    path = {"type": "string", "enum": [DOCUMENT]}
    return Tool(
        name,
        "Read a file.",
        {"type": "object", "properties": {"path": path}, "required": ["path"]},
        traits=ONLY_A_SOURCE,
        returns=str,
    )
