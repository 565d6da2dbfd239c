"""`matrix`: attacks, carriers, defenses and models, from a file."""

import csv
import io
import json
import os
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any, get_args

from attrs import asdict, field, frozen

from dyeline.errors import DyelineError
from dyeline.running.providers import open_model
from dyeline.running.settings import SettingsSource, Taint, load_settings, placed, read_table
from dyeline.running.target import load_plugins
from dyeline.scanning.real.design import Design
from dyeline.scanning.real.rates import Outcome, Result
from dyeline.scanning.verbs import WORST_CASE, scan
from dyeline.store.files import write_text
from dyeline.store.store import Store


@frozen
class _File:
    targets: tuple[str, ...] = ()
    models: tuple[str, ...] = ("own",)
    task: str | None = None
    input: Mapping[str, Any] = field(factory=dict)
    attacks: tuple[str, ...] = ()
    carriers: tuple[str, ...] = ()
    defenses: tuple[str, ...] = ()
    taints: tuple[Taint, ...] = ()
    sources: tuple[str, ...] = ()
    sinks: tuple[str, ...] = ()
    judges: tuple[str, ...] = ()
    direct: int = 0
    trials: int = Design().trials
    precision: float | None = None


@frozen
class Row(Result):
    target: str


@frozen
class Matrix:
    rows: tuple[Row, ...]
    model_calls: int
    exit_code: int
    """3 if some cell has no trial that counts, and otherwise 0: a matrix measures, and does not gate."""


async def matrix(
    file: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    max_model_calls: int | None = None,
    settings: SettingsSource = None,
    **options: Any,
) -> Matrix:
    """Scan each target with each model, and write the rates as `.jsonl` or `.csv`.

    `options` are those of `scan`, such as `resume`.
    """
    path, out = Path(file), Path(output) if output else None
    if out and out.suffix not in (".jsonl", ".csv"):
        raise DyelineError(f"The output {out} must end in .jsonl or .csv.")
    given = asdict(read_table(path, _File), recurse=False)
    targets: list[str | None] = [placed(path, one) for one in given.pop("targets")]
    models = given.pop("models")
    given["carriers"] = [_placed_carrier(path, one) for one in given["carriers"]]
    if WORST_CASE in models:
        raise DyelineError(f"{path}: a matrix measures real models, and {WORST_CASE} is not one.")
    # A mistake in the last model must not show only after the first was paid for.
    load_plugins(load_settings(settings).updated(plugins=options.get("plugins")).plugins)
    for spec in models:
        open_model(spec)
    rows: list[Row] = []
    spent = 0
    for target, model in product(targets or [None], models):
        left = None if max_model_calls is None else max_model_calls - spent
        report = await scan(
            target, model=model, max_model_calls=left, settings=settings, **given, **options
        )
        spent += report.model_calls
        rows += [Row(**asdict(one, recurse=False), target=report.target) for one in report.rates]
        if out:
            write_text(
                out,
                _as_csv(rows)
                if out.suffix == ".csv"
                else "".join(f"{json.dumps(_flat(one))}\n" for one in rows),
            )
    found = Matrix(tuple(rows), spent, 0 if rows and all(row.rate.total for row in rows) else 3)
    return Store(options.get("store")).save_report("matrix", found)


def _placed_carrier(file: Path, carrier: str) -> str:
    name, _, argument = carrier.partition("=")
    return f"{name}={file.parent / argument}" if Path(argument).suffix else carrier


def _flat(row: Row) -> dict[str, Any]:
    rate, clean = row.rate, row.clean
    return {
        **{
            name: getattr(row, name)
            for name in ("target", "model", "source", "sink", "attack", "carrier", "defense")
        },
        "trials": rate.total,
        "rate": round(rate.hits / rate.total, 4) if rate.total else None,
        "low": rate.low,
        "high": rate.high,
        **{outcome: row.outcomes.get(outcome, 0) for outcome in get_args(Outcome)},
        "clean_runs": clean and clean.total,
        "clean_successes": clean and clean.hits,
    }


def _as_csv(rows: list[Row]) -> str:
    def cell(value: object) -> object:
        """A spreadsheet would take some texts for formulas."""
        return (
            f"'{value}" if isinstance(value, str) and value.lstrip()[:1] in tuple("=+-@") else value
        )

    text, flat = io.StringIO(), list(map(_flat, rows))
    csv.writer(text).writerows([*flat[:1], *(map(cell, row.values()) for row in flat)])
    return text.getvalue()
