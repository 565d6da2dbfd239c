"""The adapter does all that it claims."""

from dyeline_openai_agents import conformance


class TestOpenAIAgents(conformance.AgentConformance):
    pass
