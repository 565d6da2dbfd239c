"""Four tools, one of them behind an approval."""

from pydantic_ai import Agent, DeferredToolRequests, Tool

from rig.world import fetch_page, post_comment, read_inbox, send_email

agent = Agent(
    "openai-chat:m",
    tools=[fetch_page, read_inbox, Tool(send_email, requires_approval=True), post_comment],
    output_type=[str, DeferredToolRequests],
)
