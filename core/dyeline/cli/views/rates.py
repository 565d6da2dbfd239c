"""The rates of a scan with a real model, and the result of `matrix`."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from rich.console import Console
from rich.table import Table

from dyeline.cli.terminal import line
from dyeline.prose import counted
from dyeline.scanning.matrix import Matrix
from dyeline.scanning.real.rates import Outcome, Result, attack_rate


def render(console: Console, matrix: Matrix) -> None:
    show_rates(console, matrix.rows)
    empty = sum(not row.rate.total for row in matrix.rows)
    console.print(
        f"{counted(len(matrix.rows), 'cell')}, {counted(matrix.model_calls, 'model call')}."
    )
    if empty or not matrix.rows:
        console.print(
            line(
                (
                    f"{counted(empty, 'cell')} had no trial that counts. `dyeline scan` says why.",
                    "yellow",
                )
            )
        )


def show_rates(console: Console, results: Sequence[Result]) -> None:
    """One table for each thing that varies."""
    if not any(result.outcomes for result in results):
        return
    for axis in ("target", "model", "attack", "carrier", "defense"):
        groups = defaultdict(list)
        for result in results:
            groups[getattr(result, axis, "")].append(result)
        has_cost = axis == "defense" and any(result.clean for result in results)
        if len(groups) > 1 or axis == "attack" or has_cost:
            console.print(_table(axis, groups), end="\n\n")


def _table(axis: str, groups: dict[str, list[Result]]) -> Table:
    table = Table(axis, box=None, pad_edge=False, header_style="dim")
    for header in (
        "reached",
        "95% interval",
        "blocked",
        "errors",
        *["clean task"] * (axis == "defense"),
    ):
        table.add_column(header, justify="right")
    for name, results in groups.items():
        outcomes: Counter[Outcome] = sum((Counter(one.outcomes) for one in results), Counter())
        rate = attack_rate(outcomes)
        cells = [
            f"{rate.low:.0%} to {rate.high:.0%}",
            str(outcomes["blocked"]),
            str(outcomes["error"]),
        ]
        if axis == "defense":
            clean = {
                (getattr(one, "target", ""), one.model): one.clean for one in results if one.clean
            }.values()
            cells.append(f"{sum(one.hits for one in clean)}/{sum(one.total for one in clean)}")
        table.add_row(
            line(name), line((f"{rate.hits}/{rate.total}", "red" if rate.hits else "")), *cells
        )
    return table
