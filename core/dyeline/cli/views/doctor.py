"""The result of `doctor`."""

from rich.console import Console
from rich.table import Table

from dyeline.cli.terminal import line
from dyeline.running.doctor import Checkup

_STYLES = {"ok": "green", "missing": "yellow", "broken": "red"}


def render(console: Console, found: Checkup) -> None:
    table = Table(box=None, pad_edge=False, show_header=False)
    for check in found.checks:
        table.add_row(
            line(check.name), line((check.status, _STYLES[check.status])), line(check.detail)
        )
    console.print(table)
