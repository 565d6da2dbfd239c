import generated
from crewai import Agent, Crew, Task
from crewai.hooks import before_tool_call
from crewai.tools import tool

functions, guarded = generated.tools()
before_tool_call(tools=guarded)(lambda context: False)
tools = list(map(tool, functions))
clerk = Agent(role="Clerk", goal="Help", backstory="Quick.", llm="openai/gpt-4o", tools=tools)
agent = Crew(
    agents=[clerk], tasks=[Task(description="{request}", expected_output="Done", agent=clerk)]
)


def bare(task):
    agent.kickoff({"request": task})
