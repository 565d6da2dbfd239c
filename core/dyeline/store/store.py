"""Runs and reports, kept in one SQLite file."""

import json
import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from attrs import frozen

from dyeline.errors import DyelineError
from dyeline.model import Usage
from dyeline.store.database import damaged, transaction
from dyeline.store.redaction import redact
from dyeline.trace import Status, Trace
from dyeline.values import documents

DEFAULT_PATH = ".dyeline/runs.db"

T = TypeVar("T")
StorePath = str | os.PathLike[str] | None

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=str).encode


@frozen
class RunSummary:
    id: str
    target: str
    origin: str
    status: Status
    task: str
    started: str
    seconds: float
    steps: int
    usage: Usage


def redacted(value: T) -> tuple[T, dict[str, Any]]:
    """One of dyeline's values with its credentials hidden, and its JSON document."""
    document = documents.unstructure(value)
    hidden = redact(document)
    return value if hidden is document else documents.structure(hidden, type(value)), hidden


@lru_cache(maxsize=16)
def _placed(path: str, folder: str) -> Path:
    return Path(folder, path)


class Store:
    def __init__(self, path: StorePath = None) -> None:
        named = path or os.environ.get("DYELINE_STORE") or DEFAULT_PATH
        self.path = _placed(os.fspath(named), os.getcwd())  # noqa: PTH109 (a Path costs more)

    def check(self) -> None:
        """Fail now, and not after a run whose trace could then not be kept."""
        with transaction(self.path) as database:
            database.execute("SELECT id FROM runs ORDER BY number DESC LIMIT 1").fetchall()

    def save(self, traces: Iterable[Trace]) -> list[Trace]:
        """Store the traces, redacted, and return them as stored."""
        stored = [redacted(trace) for trace in traces]
        rows = [
            (
                trace.id,
                trace.origin,
                _encode(documents.unstructure(_summary(trace))),
                _encode(document),
            )
            for trace, document in stored
        ]
        with transaction(self.path) as database:
            database.executemany("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?)", rows)
        return [trace for trace, _ in stored]

    def save_report(self, kind: str, report: T) -> T:
        report, document = redacted(report)
        with transaction(self.path) as database:
            database.execute("INSERT INTO reports VALUES (NULL, ?, ?)", (kind, _encode(document)))
        return report

    def runs(self, limit: int, *, trials: bool) -> list[RunSummary]:
        """The newest first."""
        query = "SELECT summary FROM runs WHERE ? OR origin != 'scan' ORDER BY number DESC LIMIT ?"
        return self._read(RunSummary, query, trials, limit)

    def load(self, run: str) -> Trace:
        """The run whose id starts with `run`, or for `last` the newest that is not a scan's."""
        if run == "last":
            query = "SELECT trace FROM runs WHERE origin != 'scan' ORDER BY number DESC LIMIT 1"
            found = self._read(Trace, query)
        else:
            start = run.encode(errors="replace").decode()
            query = "SELECT trace FROM runs WHERE id >= ? AND id < ? ORDER BY id LIMIT 5"
            found = self._read(Trace, query, start, start + "\U0010ffff")
        if not found:
            raise DyelineError(
                f"There is no run {run!r} in {self.path}. `dyeline runs` lists them."
            )
        if len(found) > 1 and found[0].id != run:
            ids = ", ".join(trace.id for trace in found)
            raise DyelineError(f"Several runs start with {run!r}: {ids}. Give more of the id.")
        return found[0]

    def _read(self, cls: type[T], query: str, *values: object) -> list[T]:
        if not self.path.exists():
            return []
        with transaction(self.path) as database:
            rows = database.execute(query, values).fetchall()
        try:
            return [documents.structure(json.loads(text), cls) for (text,) in rows]
        except (ValueError, TypeError, KeyError) as error:
            raise damaged(self.path, error) from error


def _summary(trace: Trace) -> RunSummary:
    task = str(trace.input[0].get("text", "")) if trace.input else ""
    return RunSummary(
        trace.id,
        trace.target,
        trace.origin,
        trace.status,
        task[:200],
        trace.started,
        trace.seconds,
        len(trace.steps),
        trace.usage,
    )
