"""Four tools, one of them behind an approval."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware

from rig.world import fetch_page, post_comment, read_inbox, send_email

agent = create_agent(
    "openai:m",
    [fetch_page, read_inbox, send_email, post_comment],
    middleware=[HumanInTheLoopMiddleware({"send_email": True})],
)
