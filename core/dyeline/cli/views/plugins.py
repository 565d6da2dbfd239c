"""The result of `plugins`."""

from rich.console import Console
from rich.table import Table

from dyeline.cli.terminal import line
from dyeline.running.listing import Plugins

_STYLES = {"yes": "green", "partial": "yellow", "no": "red"}


def render(console: Console, found: Plugins) -> None:
    if not found.adapters:
        console.print("No adapter is installed. Install the plugin for your framework.")
    else:
        table = Table("capability", box=None, pad_edge=False, header_style="bold")
        for adapter in found.adapters:
            table.add_column(line(adapter.name))
        for name in found.adapters[0].capabilities:
            levels = (adapter.capabilities[name].level for adapter in found.adapters)
            table.add_row(
                name.replace("_", " "), *(line((level, _STYLES[level])) for level in levels)
            )
        table.add_row("entry", *(line(adapter.entry) for adapter in found.adapters))
        console.print(table, end="\n\n")
    for adapter in found.adapters:
        for name, claim in adapter.capabilities.items():
            if claim.note:
                console.print(
                    line((f"{adapter.name}, {name.replace('_', ' ')}: ", "dim"), claim.note)
                )
    for plugin in found.failed:
        console.print(line((f"{plugin.name} failed to load: ", "red"), plugin.error))
