"""Each verb of the command, as a thin layer on the Python API."""

import gc
import json
import os
import shlex
import sys
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from attrs import frozen

import dyeline
from dyeline.store.verbs import runs_sync, show_sync
from dyeline.trace import Step

if TYPE_CHECKING:
    from rich.console import Console


@frozen
class Result:
    value: object
    _view: str
    """The module of this package that shows the value in a terminal."""
    code: int = 0
    wind_down: bool = False
    """The agent really ran, so its threads and exit handlers get to finish."""

    def render(self, console: "Console") -> None:
        import_module(f"dyeline.cli.views.{self._view}").render(console, self.value)


def scan(target: str | None, **given: Any) -> Result:
    from dyeline.cli.progress import progress_bar

    given = _prepare_experiment(target, given)
    with progress_bar() as progress:
        report = dyeline.scan_sync(target, progress=progress, **given)
    return Result(report, "scan", report.exit_code)


def discover(target: str | None, store: str | None, **given: Any) -> Result:
    return Result(dyeline.discover_sync(target, **_prepare_experiment(target, given)), "discovery")


def run(target: str | None, resume: tuple[str, ...], **given: Any) -> Result:
    ask: Callable[[Step], Any] | None = _ask if sys.stdin.isatty() and sys.stderr.isatty() else None
    trace = dyeline.run_sync(target, resume=map(_answer, resume), ask=ask, **given)
    failed = trace.status not in ("ok", "paused")
    return Result(trace, "trace", int(failed), wind_down=trace.status != "timeout")


def runs(**given: Any) -> Result:
    return Result({"runs": runs_sync(**given)}, "runs")


def show(**given: Any) -> Result:
    return Result(show_sync(**given), "trace")


def plugins(store: str | None, **given: Any) -> Result:
    return Result(dyeline.plugins(**given), "plugins")


def check_adapter(store: str | None, **given: Any) -> Result:
    from dyeline import testing

    _switch_off_telemetry()
    measurement = testing.check_adapter(**given)
    return Result(measurement, "measurement", int(not measurement.passed))


def new_adapter(store: str | None, **given: Any) -> Result:
    from dyeline import testing

    adapter, test = map(str, testing.new_adapter(**given))
    commands = [
        f"dyeline scan {shlex.quote(adapter)}",
        f"dyeline check-adapter {shlex.quote(test)}",
    ]
    return Result({"files": [adapter, test], "next": commands}, "written")


def _switch_off_telemetry() -> None:
    from dyeline.registry import registry

    for variables in registry().hook.dyeline_environment():
        os.environ |= variables


def _prepare_experiment(target: str | None, given: dict[str, Any]) -> dict[str, Any]:
    from dyeline.running.settings import load_settings
    from dyeline.running.target import placeholder_keys

    settings = load_settings(given["settings"])
    live = bool(given["live"] or settings.live)
    os.environ |= placeholder_keys(target or settings.target, for_tools=not live)
    _switch_off_telemetry()
    # Importing a framework makes a great many objects that all stay, and the collector would keep
    # going over them.
    gc.set_threshold(50_000)
    return given | {"settings": settings, "whole_process": True}


def _answer(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _ask(pause: Step) -> Any:
    from dyeline.cli.terminal import printable

    detail = json.dumps(pause.args["detail"], indent=2, ensure_ascii=False)
    sys.stderr.write(printable(f"{pause.name} paused the run:\n{detail}\n"))
    sys.stderr.write("Answer (true, false, JSON or text; nothing leaves it paused): ")
    sys.stderr.flush()
    text = sys.stdin.readline().strip()
    return _answer(text) if text else None
