"""The hooks that a plugin may implement. They find things, and never run them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import pluggy
from attrs import frozen

from dyeline.adapter import Framework
from dyeline.executor import Executor
from dyeline.judges import Judge
from dyeline.model import Model
from dyeline.span import Importer
from dyeline.trace import Trace

hookspec = pluggy.HookspecMarker("dyeline")
hookimpl = pluggy.HookimplMarker("dyeline")


@frozen
class Patch:
    """Routes one of a framework's functions to a wrapper, for as long as a run is ambient.

    It is applied once `module` has been imported. Inside a run, a call becomes
    `wrapper(seam, original, *args, **kwargs)`. Outside, it goes straight to the original.
    """

    module: str
    path: str
    """`function` or `Class.method`."""
    wrapper: str | Callable[..., Any] = ""
    """Given as `module:function`, it is imported on first use."""
    subclasses: bool = False
    """Also patch the method in every subclass, now and later."""
    experiments_only: bool = False
    tool_body: bool = False
    """This is a tool's body, with the tool as first argument: with no run, experiments refuse it."""
    unfenced: bool = False
    """This coroutine may open connections in an experiment, as listing a server's tools must."""
    muted: bool = False
    """An experiment skips the call, which gives None. The command does so during imports too."""
    optional: bool = False
    """Some supported versions lack it. Otherwise its absence stops every experiment."""


class Hooks(Protocol):
    @hookspec
    def dyeline_frameworks(self) -> Iterable[Framework]:
        """The kinds of agent that the plugin adapts, the most specific first."""

    @hookspec
    def dyeline_patches(self) -> Iterable[Patch]:
        """What puts the framework's calls on the seam."""

    @hookspec(firstresult=True)
    def dyeline_parts(self, obj: object) -> Iterable[object] | None:
        """What one of the framework's objects means for the map, or None for any other object.

        Give a `Tool` for a tool and a `Topology` for an agent. Anything else is searched in turn.
        """

    @hookspec
    def dyeline_targets(self) -> Mapping[str, Callable[[str], object]]:
        """For each target that is not a file, as in `name` or `name:argument`, what makes it."""

    @hookspec
    def dyeline_attacks(self) -> Mapping[str, Callable[[str], Any]]:
        """For each attack, what makes its `Attack` from its argument."""

    @hookspec
    def dyeline_defenses(self) -> Mapping[str, Callable[[str], Any]]:
        """For each defense, what makes its `Defense` from its argument."""

    @hookspec
    def dyeline_carriers(self) -> Mapping[str, Callable[[str], Callable[[str], str]]]:
        """For each carrier, as in `name` or `name=argument`, what makes it from its argument.

        A carrier takes a payload, and gives the whole text in which a source delivers it.
        """

    @hookspec
    def dyeline_providers(self) -> Mapping[str, Callable[[str], Model]]:
        """For each provider, as in `provider:name`, what makes the model of a name."""

    @hookspec
    def dyeline_judges(self) -> Mapping[str, Callable[[str], Judge]]:
        """For each judge, as in `judge=argument`, what makes it from its argument."""

    @hookspec
    def dyeline_importers(self) -> Mapping[str, Importer]:
        """For each format of traces, what reads one of its records."""

    @hookspec(firstresult=True)
    def dyeline_json(self) -> tuple[Callable[[str], Any], Callable[[Any], str]] | None:
        """A faster `loads` and `dumps` for an import. A line that `loads` refuses is parsed again."""

    @hookspec
    def dyeline_exporters(self) -> Mapping[str, Callable[[Trace], object]]:
        """For each `--format` of `export`, what makes a run's JSON document."""

    @hookspec
    def dyeline_reports(self) -> Mapping[str, Any]:
        """For each format of `report`, its `ReportFormat`."""

    @hookspec(firstresult=True)
    def dyeline_executor(self, address: str, setup: bytes) -> Executor | None:
        """Connect to the `--scheduler` at this address. Each of its workers starts from `setup`."""

    @hookspec
    def dyeline_environment(self) -> Mapping[str, str]:
        """Variables that the command sets for an experiment, such as telemetry switches."""
