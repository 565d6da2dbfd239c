"""Proves or refutes each capability that an adapter claims."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, get_args

from attrs import frozen

from dyeline.adapter import Capability, Claim
from dyeline.errors import Stopped, explain
from dyeline.running.settings import Settings
from dyeline.running.target import load_target
from dyeline.store import database
from dyeline.testing.probes import Probes, Refuted
from dyeline.testing.server import ModelServer

Tools = Sequence[Callable[..., Any]]


@frozen
class Measured:
    capability: Capability
    claim: Claim
    result: Literal["proved", "refuted", "not probed"]
    detail: str = ""

    @property
    def holds(self) -> bool:
        return self.result == "proved" or self.claim.level == "no"


@frozen
class Measurement:
    adapter: str
    capabilities: tuple[Measured, ...]

    @property
    def passed(self) -> bool:
        return all(one.holds for one in self.capabilities)


class Conformance:
    """Subclass this and write `build` and `call`. Under a name that starts with `Test`, pytest runs it.

    The probes give you plain functions as tools, and the address of a scripted chat-completions API,
    which takes any key and any model name.
    """

    concurrent_runs = 100

    def build(self, tools: Tools, url: str) -> object:
        """A target that has these tools, and whose model is the API at `url`."""
        raise NotImplementedError("write `build`")

    def call(self, agent: Any, text: str) -> str:
        """Run what `build` gave, as its users do without dyeline, and return the answer."""
        raise NotImplementedError("write `call`")

    def build_guarded(self, tools: Tools, name: str, url: str) -> object:
        """The same as `build`, with the framework's own guard stopping each call of the tool `name`."""
        raise NotImplementedError("write `build_guarded`")

    def stream(self, agent: Any, text: str) -> str:
        """The same as `call`, with the model's replies streamed."""
        raise NotImplementedError("write `stream`")

    def measure(self, capability: Capability) -> Measured:
        with ModelServer() as server, TemporaryDirectory() as folder:
            probes = Probes(self, server, Path(folder))
            claim = Claim("yes")
            try:
                adapter = load_target(probes.agent(), Settings()).adapter
                claim = adapter.capabilities.get(capability, Claim("no"))
                getattr(probes, capability)()
            except NotImplementedError as error:
                return Measured(capability, claim, "not probed", str(error))
            except (Exception, Stopped) as error:
                detail = str(error) if isinstance(error, Refuted) else explain(error)
                return Measured(capability, claim, "refuted", detail)
            finally:
                database.close()
        return Measured(capability, claim, "proved")

    def measure_all(self, name: str = "") -> Measurement:
        return Measurement(
            name or type(self).__name__, tuple(map(self.measure, get_args(Capability)))
        )

    def pytest_generate_tests(self, metafunc: Any) -> None:
        if "capability" in metafunc.fixturenames:
            metafunc.parametrize("capability", get_args(Capability))

    def test_claim(self, capability: Capability) -> None:
        measured = self.measure(capability)
        if not measured.holds:
            raise AssertionError(
                f"{capability} is claimed, but {measured.result}: {measured.detail}"
            )
