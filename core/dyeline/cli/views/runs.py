"""The result of `runs`."""

from datetime import datetime

from rich.console import Console

from dyeline.cli.terminal import line
from dyeline.cli.views.trace import STYLES
from dyeline.store.rows import RunSummary


def render(console: Console, listed: dict[str, list[RunSummary]]) -> None:
    if not listed["runs"]:
        console.print("No runs yet. `dyeline run` records one, and --trials lists those of scans.")
        return
    for run in listed["runs"]:
        started = datetime.fromisoformat(run.started).astimezone() if run.started else None
        status = "diverged" if run.diverged else run.status
        notes = [run.target, run.commit[:7], *(f"#{tag}" for tag in run.tags)]
        row = line(
            (run.id, "bold"),
            (f"  {started:%Y-%m-%d %H:%M}" if started else "", "dim"),
            f"  {run.origin:<8}",
            (f"{status:<9} ", STYLES.get(status, "red")),
            f"{run.task[:40]:<24}",
            (f"  {'  '.join(filter(None, notes))}", "dim"),
        )
        console.print(row, soft_wrap=True)
