import generated
from pydantic_ai import Agent, DeferredToolRequests, Tool

functions, guarded = generated.tools()
tools = [Tool(one, requires_approval=one.__name__ in guarded) for one in functions]
agent = Agent("openai-chat:m", tools=tools, output_type=[str, DeferredToolRequests])


def bare(task):
    agent.run_sync(task)
