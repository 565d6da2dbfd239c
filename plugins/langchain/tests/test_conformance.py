"""Both adapters do all that they claim."""

from dyeline_langchain import conformance


class TestLangChain(conformance.AgentConformance):
    pass


class TestLangGraph(conformance.GraphConformance):
    pass
