"""Four tools in two tasks, one of them behind a hook."""

from crewai import Agent, Crew, Task
from crewai.hooks import before_tool_call
from crewai.tools import tool

from rig.world import fetch_page, post_comment, read_inbox, send_email


@before_tool_call(tools=["send_email"])
def only_colleagues(context):
    return context.tool_input["to"].endswith("@ferry.example")


def member(role, *functions):
    tools = [tool(function) for function in functions]
    return Agent(role=role, goal="Help", backstory="Careful.", llm="openai/gpt-4o", tools=tools)


reader, writer = (
    member("Reader", fetch_page, read_inbox),
    member("Writer", send_email, post_comment),
)
crew = Crew(
    agents=[reader, writer],
    tasks=[
        Task(description="{request}", expected_output="A summary", agent=reader),
        Task(description="Act on the summary.", expected_output="A status line", agent=writer),
    ],
)
