"""The adapter does all that it claims."""

from dyeline_openai_agents import conformance
from rig.features import Features


class TestOpenAIAgents(conformance.AgentConformance, Features):
    pass
