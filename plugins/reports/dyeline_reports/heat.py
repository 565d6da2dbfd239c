"""The lab's rates as tables: attacks down, models and defenses across."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from attrs import frozen

from dyeline import Matrix, Rate, Reportable, Scan

MAX_CELLS = 4000


@frozen
class Cell:
    rate: Rate
    outcomes: str

    @property
    def share(self) -> float:
        return self.rate.hits / self.rate.total


@frozen
class Heat:
    title: str
    columns: Sequence[str]
    rows: Mapping[str, Mapping[str, Cell]]
    """A cell is missing where no trial counts."""
    clean: Mapping[str, Rate]
    """For each column, how often the task succeeds with no attack."""

    @property
    def worst(self) -> float:
        return max((cell.share for row in self.rows.values() for cell in row.values()), default=0)


def heat_maps(result: Reportable, limit: int = MAX_CELLS) -> tuple[list[Heat], int]:
    """One for each flow, the worst first, and the number of those that did not fit in `limit` cells."""
    rates = result.rates if isinstance(result, Scan) else ()
    rates = result.rows if isinstance(result, Matrix) else rates
    targets = {getattr(one, "target", "") for one in rates}
    models, carriers = {one.model for one in rates}, {one.carrier for one in rates}
    flows = defaultdict(list)
    for one in rates:
        target = f"{getattr(one, 'target', '')}: " * (len(targets) > 1)
        flows[f"{target}{one.source} → {one.sink}"].append(one)
    maps = []
    for title, results in flows.items():
        rows, clean = defaultdict[str, dict[str, Cell]](dict), dict[str, Rate | None]()
        for one in results:
            defense = "no defense" if one.defense == "none" else one.defense
            column = f"{one.model}, " * (len(models) > 1) + defense
            row = rows[one.attack + f" in {one.carrier}" * (len(carriers) > 1)]
            clean[column] = one.clean
            if one.rate.total:
                outcomes = ", ".join(f"{count} {name}" for name, count in one.outcomes.items())
                row[column] = Cell(one.rate, outcomes)
        known = {column: rate for column, rate in clean.items() if rate and rate.total}
        maps.append(Heat(title, list(clean), dict(rows), known))
    shown = []
    for heat in sorted(maps, key=lambda one: -one.worst):
        if (limit := limit - len(heat.rows) * len(heat.columns)) >= 0:
            shown.append(heat)
    return shown, len(maps) - len(shown)
