import generated
from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from openai import AsyncOpenAI

functions, guarded = generated.tools()
tools = [function_tool(one, needs_approval=one.__name__ in guarded) for one in functions]
agent = Agent("clerk", model=OpenAIChatCompletionsModel("m", AsyncOpenAI()), tools=tools)


def bare(task):
    Runner.run_sync(agent, task)
