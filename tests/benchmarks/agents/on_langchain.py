import generated
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware

tools, guarded = generated.tools()
approvals = HumanInTheLoopMiddleware(dict.fromkeys(guarded, True))
agent = create_agent("openai:m", tools, middleware=[approvals])


def bare(task):
    agent.invoke({"messages": [task]})
