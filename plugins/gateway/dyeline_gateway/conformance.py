"""The probe agents of a harness: the real runtime, with the probes' tools in the fixtures' place."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, ClassVar

from dyeline.testing import Conformance, Measurement
from dyeline_gateway.harness import Harness
from dyeline_gateway.runtime import Setup
from dyeline_gateway.station import Station

Tools = Sequence[Callable[..., Any]]


class HarnessConformance(Conformance):
    """It needs dyeline-models. In `measure_all`, probes that have the same tools share a process."""

    harness: ClassVar[type[Harness]]
    concurrent_runs = 20  # they take turns, and all within one run's time limit
    _held: ExitStack | None = None
    _stations: dict[Setup, Station]

    def measure_all(self, name: str = "") -> Measurement:
        self._stations = {}
        with ExitStack() as self._held:
            measurement = super().measure_all(name)
        self._held = None
        return measurement

    def build(self, tools: Tools, url: str) -> object:
        return self._build(tools, url, [])

    def build_guarded(self, tools: Tools, name: str, url: str) -> object:
        return self._build(tools, url, [name])

    def _build(self, tools: Tools, url: str, gated: list[str]) -> Harness:
        if any(tool.__name__ == "ask_colleague" for tool in tools):
            raise NotImplementedError("a harness cannot be called from inside a tool")
        harness = self.harness(tools=tools, ask=gated, model=f"openai:probe@{url}")
        if self._held:
            harness.station = self._stations.setdefault(harness.setup, harness.station)
            harness.station.hold()
            self._held.callback(harness.station.release)
        return harness
