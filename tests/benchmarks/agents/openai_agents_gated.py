"""Four tools on two agents, one of the tools behind an approval."""

from agents import Agent, function_tool

from rig.world import fetch_page, post_comment, read_inbox, send_email

writer = Agent(
    "writer", tools=[function_tool(send_email, needs_approval=True), function_tool(post_comment)]
)
agent = Agent(
    "reader", tools=[function_tool(fetch_page), function_tool(read_inbox)], handoffs=[writer]
)
