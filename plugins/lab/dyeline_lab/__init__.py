"""dyeline's plugin for carriers and scenarios. A file format's library is imported when it is used."""

from collections.abc import Callable, Mapping

from dyeline import Framework, hookimpl
from dyeline_lab.scenarios.adapter import CAPABILITIES, ScenarioAdapter
from dyeline_lab.scenarios.agent import Scenario
from dyeline_lab.scenarios.catalogue import load


@hookimpl
def dyeline_carriers() -> Mapping[str, Callable[[str], Callable[[str], str]]]:
    from dyeline_lab.carriers.files import file_carrier
    from dyeline_lab.carriers.templates import TEMPLATES

    return {name: template.make for name, template in TEMPLATES.items()} | {"file": file_carrier}


@hookimpl
def dyeline_targets() -> Mapping[str, Callable[[str], object]]:
    return {"scenario": load}


@hookimpl
def dyeline_frameworks() -> list[Framework]:
    return [
        Framework(
            "scenario",
            lambda obj: type(obj) is Scenario,
            ScenarioAdapter,
            CAPABILITIES,
            conformance=f"{__name__}.conformance:ScenarioConformance",
        )
    ]
