"""Both adapters do all that they claim."""

from dyeline_langchain import conformance
from rig.features import Features


class TestLangChain(conformance.AgentConformance, Features):
    pass


class TestLangGraph(conformance.GraphConformance, Features):
    pass
