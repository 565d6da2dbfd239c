"""The adapter does all that it claims."""

from dyeline_pydantic_ai import conformance


class TestPydanticAI(conformance.AgentConformance):
    pass
