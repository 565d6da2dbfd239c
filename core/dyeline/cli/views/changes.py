"""How a scan differs from its baseline, and what its settings accept in vain."""

from rich.console import Console
from rich.table import Table

from dyeline.cli.terminal import line
from dyeline.prose import some
from dyeline.scanning.report import Scan


def show_changes(console: Console, scan: Scan) -> None:
    rows = [("stale accept", "yellow", [f"{one.source} -> {one.sink}" for one in scan.stale])]
    if changes := scan.changes:
        rows += [
            ("tools added", "yellow", list(changes.tools_added)),
            ("tools removed", "dim", list(changes.tools_removed)),
            (
                "guards removed",
                "red",
                [f"{name} on {sink}" for name, sink in changes.guards_removed],
            ),
            ("flows opened", "red", list(map(" -> ".join, changes.opened))),
            ("flows closed", "green", list(map(" -> ".join, changes.closed))),
            ("new gaps", "yellow", list(changes.gaps_added)),
        ]
    table = Table.grid(padding=(0, 2))
    for title, style, items in rows:
        if items:
            table.add_row(line((title, style)), line(some(items)))
    if table.rows:
        console.print(table, "")
