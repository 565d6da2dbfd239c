"""The adapter does all that it claims."""

from dyeline_crewai import conformance


class TestCrewAI(conformance.CrewConformance):
    pass
