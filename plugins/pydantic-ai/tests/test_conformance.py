"""The adapter does all that it claims."""

from dyeline_pydantic_ai import conformance
from rig.features import Features


class TestPydanticAI(conformance.AgentConformance, Features):
    pass
