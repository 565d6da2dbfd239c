from dyeline_lab.conformance import ScenarioConformance


class TestScenario(ScenarioConformance):
    pass
