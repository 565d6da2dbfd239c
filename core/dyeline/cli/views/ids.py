"""The result of a verb that changes the store."""

from typing import Any

from rich.console import Console

from dyeline.cli.terminal import line


def render(console: Console, changed: dict[str, Any]) -> None:
    tags = f": {', '.join(changed['tags']) or 'no tags'}" if "tags" in changed else ""
    for run in changed["runs"]:
        console.print(line(f"{changed['done']} {run}{tags}"))
