"""Each verb of the command, as a thin layer on the Python API."""

import json
import shlex
import sys
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from attrs import frozen

import dyeline
from dyeline.prose import visible
from dyeline.running import stored
from dyeline.running.environment import switch_off_telemetry
from dyeline.trace import Step
from dyeline.values import json_or_text

if TYPE_CHECKING:
    from rich.console import Console

INTERRUPTED = 130


@frozen
class Result:
    value: object
    view: str
    """The module in `views` that shows the value in a terminal. With none, it is JSON already."""
    code: int = 0
    wind_down: bool = False
    """The agent really ran, so its threads and exit handlers get to finish."""

    def render(self, console: "Console") -> None:
        import_module(f"dyeline.cli.views.{self.view}").render(console, self.value)


def scan(target: str | None, save_baseline: str | None, **given: Any) -> Result:
    from dyeline.cli.progress import progress_bar

    so_far: list[object] = []
    given |= {"announce": _say, "interrupted": so_far.append, "whole_process": True}
    try:
        with progress_bar("Tracing dye") as progress:
            report = dyeline.scan_sync(target, progress=progress, **given)
    except KeyboardInterrupt:
        if not so_far:
            raise
        return Result(so_far[0], "scan", INTERRUPTED)
    if save_baseline:
        dyeline.save_baseline(report, save_baseline)
    return Result(report, "scan", report.exit_code)


def init(**given: Any) -> Result:
    path = str(dyeline.init_sync(**given, whole_process=True))
    return Result({"files": [path], "next": ["dyeline scan"]}, "written")


def matrix(**given: Any) -> Result:
    from dyeline.cli.progress import progress_bar

    with progress_bar("Trials") as progress:
        found = dyeline.matrix_sync(progress=progress, announce=_say, **given, whole_process=True)
    return Result(found, "rates", found.exit_code)


def discover(target: str | None, store: str | None, **given: Any) -> Result:
    return Result(dyeline.discover_sync(target, **given, whole_process=True), "discovery")


def run(target: str | None, resume: tuple[str, ...], **given: Any) -> Result:
    ask: Callable[[Step], Any] | None = _ask if sys.stdin.isatty() and sys.stderr.isatty() else None
    trace = dyeline.run_sync(target, resume=map(json_or_text, resume), ask=ask, **given)
    failed = trace.status not in ("ok", "paused")
    return Result(trace, "trace", int(failed), wind_down=trace.status != "timeout")


def replay(**given: Any) -> Result:
    from dyeline.cli.changes import take_changes

    changes = take_changes(given)
    trace = dyeline.replay_sync(**given, **changes, whole_process=True)
    code = 3 if trace.status == "pending_import" else int(trace.diverged)
    return Result(trace, "trace", code, wind_down="function" in changes)


def diff(**given: Any) -> Result:
    return Result(dyeline.diff_sync(**given), "diff")


def experiment(variants: tuple[str, ...], **given: Any) -> Result:
    from dyeline.cli.changes import take_changes
    from dyeline.cli.progress import progress_bar

    changes = take_changes(given)
    if changes and variants:
        raise dyeline.DyelineError("Give --variant, or options that describe one, but not both.")
    chosen = {changes.get("model", "changed"): dyeline.Variant(**changes)} if changes else variants
    with progress_bar("Replaying") as progress:
        scores = dyeline.experiment_sync(
            variants=chosen, progress=progress, **given, whole_process=True
        )
    waits = any(score.status == "pending_import" for score in scores.scores)
    return Result(scores, "scores", scores.exit_code, wind_down=waits)


def settle(**given: Any) -> Result:
    scores = dyeline.settle_sync(**given)
    return Result(scores, "scores", scores.exit_code)


def audit(**given: Any) -> Result:
    found = dyeline.audit_sync(**given)
    return Result(found, "audit", found.exit_code)


def judge(**given: Any) -> Result:
    scores = dyeline.judge_sync(**given)
    return Result(scores, "scores", scores.exit_code)


def pin(**given: Any) -> Result:
    from dyeline import testing

    path = str(testing.pin(**given))
    return Result({"files": [path], "next": [f"pytest {shlex.quote(path)}"]}, "written")


def report(**given: Any) -> Result:
    text = dyeline.report_sync(**given)
    return Result({"files": [given["output"]]}, "written") if given["output"] else Result(text, "")


def runs(**given: Any) -> Result:
    return Result({"runs": stored.runs_sync(**given)}, "runs")


def show(**given: Any) -> Result:
    return Result(stored.show_sync(**given), "trace")


def tag(run: str, tags: tuple[str, ...], **given: Any) -> Result:
    trace = stored.tag_sync(run, *tags, **given)
    return Result({"runs": [trace.id], "tags": list(trace.tags), "done": "Tagged"}, "ids")


def delete(runs: tuple[str, ...], **given: Any) -> Result:
    return Result({"runs": stored.delete_sync(*runs, **given), "done": "Deleted"}, "ids")


def export(**given: Any) -> Result:
    text = stored.export_sync(**given)
    return Result({"files": [given["file"]]}, "written") if given["file"] else Result(text, "")


def import_runs(files: tuple[str, ...], **given: Any) -> Result:
    return Result({"runs": dyeline.import_runs_sync(*files, **given), "done": "Imported"}, "ids")


def plugins(store: str | None, **given: Any) -> Result:
    return Result(dyeline.plugins(**given), "plugins")


def doctor(store: str | None) -> Result:
    found = dyeline.doctor()
    return Result(found, "doctor", int(any(check.status == "broken" for check in found.checks)))


def check_adapter(store: str | None, **given: Any) -> Result:
    from dyeline import testing

    switch_off_telemetry()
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


def _say(text: str) -> None:
    sys.stderr.write(f"{visible(text)}\n")


def _ask(pause: Step) -> Any:
    detail = json.dumps(pause.args["detail"], indent=2, ensure_ascii=False)
    sys.stderr.write(visible(f"{pause.name} paused the run:\n{detail}\n"))
    sys.stderr.write("Answer (true, false, JSON or text; nothing leaves it paused): ")
    sys.stderr.flush()
    text = sys.stdin.readline().strip()
    return json_or_text(text) if text else None
