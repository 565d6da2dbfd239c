"""The adapter does all that it claims."""

from dyeline_crewai import conformance
from rig.features import Features


class TestCrewAI(conformance.CrewConformance, Features):
    pass
