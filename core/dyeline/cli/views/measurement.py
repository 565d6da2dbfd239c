"""The result of `check-adapter`."""

from rich.console import Console
from rich.table import Table

from dyeline.cli.terminal import line
from dyeline.testing import Measurement


def render(console: Console, measurement: Measurement) -> None:
    table = Table("capability", "claimed", "measured", box=None, pad_edge=False, header_style="dim")
    table.add_column("", overflow="fold")
    for one in measurement.capabilities:
        style = "green" if one.result == "proved" else "dim" if one.holds else "bold red"
        result, remark = line((one.result, style)), line(one.detail or one.claim.note)
        table.add_row(one.capability.replace("_", " "), one.claim.level, result, remark)
    console.print(table, end="\n\n")
    if measurement.passed:
        console.print(
            line(("PASSED", "bold green"), f"    {measurement.adapter} does all that it claims.")
        )
    else:
        console.print(line(("FAILED", "bold red"), "    Mend the adapter, or take the claim away."))
