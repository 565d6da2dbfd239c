"""The result of `runs`."""

from datetime import datetime

from rich.console import Console
from rich.table import Table

from dyeline.cli.terminal import line
from dyeline.cli.views.trace import STYLES
from dyeline.store.store import RunSummary


def render(console: Console, listed: dict[str, list[RunSummary]]) -> None:
    if not listed["runs"]:
        console.print("No runs yet. `dyeline run` records one, and --trials lists those of scans.")
        return
    table = Table(box=None, pad_edge=False, header_style="dim")
    for header in ("id", "started", "status", "steps"):
        table.add_column(header, no_wrap=True)
    table.add_column("target", overflow="fold")
    table.add_column("task", overflow="fold")
    for run in listed["runs"]:
        started = (
            f"{datetime.fromisoformat(run.started).astimezone():%Y-%m-%d %H:%M}"
            if run.started
            else ""
        )
        status = line((run.status, STYLES.get(run.status, "red")))
        table.add_row(
            line(run.id), started, status, str(run.steps), line(run.target), line(run.task[:60])
        )
    console.print(table)
