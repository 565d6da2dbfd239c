"""The result of a verb that writes files."""

from rich.console import Console

from dyeline.cli.terminal import line


def render(console: Console, written: dict[str, list[str]]) -> None:
    for path in written["files"]:
        console.print(line(f"Wrote {path}"), soft_wrap=True)
    for command in written.get("next", ()):
        console.print(line(("Next: ", "dim"), command), soft_wrap=True)
