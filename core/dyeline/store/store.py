"""Runs and reports, kept in one SQLite file."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from itertools import batched
from pathlib import Path
from typing import Any, Final

from attrs import frozen

from dyeline.errors import DyelineError
from dyeline.store.database import damaged, transaction
from dyeline.store.packing import unpack
from dyeline.store.redaction import environment_secrets, redact, redact_each
from dyeline.store.rows import Document, RunSummary, encode, row, storable
from dyeline.trace import Trace
from dyeline.values import documents

DEFAULT_PATH = ".dyeline/runs.db"
IMPORTED: Final = "import"
PENDING: Final = "pending_import"
REAL = ("run", "record", IMPORTED)
"""The origins of runs that really happened, as against those of experiments."""

StorePath = str | os.PathLike[str] | None

_BATCH = 16
"""Runs that `add` takes through each stage together, which keeps the processor's caches warm."""
_TAGS = "(SELECT json_group_array(tag) FROM tags WHERE run = runs.id)"
_STATUS = f"""CASE WHEN json_extract(summary, '$.status') = '{PENDING}'
    AND julianday(json_extract(summary, '$.deadline')) <= julianday('now')
    THEN 'failed' ELSE json_extract(summary, '$.status') END"""


@frozen
class Query:
    """Which runs to list. What is left empty does not narrow them."""

    origins: Sequence[str] = ()
    trials: bool = False
    """With no `origins`: include the runs that scans made."""
    targets: Sequence[str] = ()
    tags: Sequence[str] = ()
    """A run must have them all."""
    status: str | None = None
    commit: str | None = None
    limit: int = -1


def names_of(given: Iterable[str]) -> tuple[str, ...]:
    """One name or several, in order and without repeats."""
    return tuple(sorted({given} if isinstance(given, str) else set(given)))


def redacted[T](value: T) -> tuple[T, Document]:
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
            database.execute("DELETE FROM runs WHERE 0")  # it can be written

    def save(self, traces: Iterable[Trace]) -> list[Trace]:
        """Store the traces, redacted, all or none, and return them as stored."""
        stored = [redacted(trace) for trace in traces]
        with transaction(self.path) as database:
            _insert(database, "INSERT", [document for _, document in stored], encode)
        return [trace for trace, _ in stored]

    def add(self, runs: Iterable[Document], encode: Callable[[Any], str] = encode) -> list[str]:
        """Like `save`, a few at a time, for any number. A run that is there already only gets the tags."""
        ids: dict[str, None] = {}
        with transaction(self.path) as database:
            secrets = environment_secrets()
            for given in batched(runs, _BATCH, strict=False):
                some = [*redact_each(given, secrets)]
                _insert(database, "INSERT OR IGNORE", some, encode)
                ids.update((run["id"], None) for run in some)
        return list(ids)

    def replace(self, traces: Iterable[Trace]) -> None:
        """Give stored runs new content. They keep their tags."""
        query = "UPDATE runs SET origin = ?, target = ?, summary = ?, trace = ? WHERE id = ?"
        rows = [row(redacted(trace)[1]) for trace in traces]
        with transaction(self.path) as database:
            database.executemany(query, [(*content, run) for run, *content in rows])

    def save_report[T](self, kind: str, report: T) -> T:
        report, document = redacted(report)
        with transaction(self.path) as database:
            database.execute("INSERT INTO reports VALUES (NULL, ?, ?)", (kind, encode(document)))
        return report

    def latest_report[T](self, kind: str, cls: type[T]) -> T | None:
        query = "SELECT report, '[]' FROM reports WHERE kind = ? ORDER BY number DESC LIMIT 1"
        return next(iter(self._read(cls, query, kind)), None)

    def waiting_reports[T](self, kind: str, cls: type[T]) -> dict[int, T]:
        """The reports that tell of a run which waited for its import, by number."""
        query = "SELECT number FROM reports WHERE kind = ? AND instr(report, ?)"
        one = "SELECT report, '[]' FROM reports WHERE number = ?"
        numbers = self._rows(query, kind, f'"status":"{PENDING}"')
        return {number: self._read(cls, one, number)[0] for (number,) in numbers}

    def replace_report(self, number: int, report: object) -> None:
        with transaction(self.path) as database:
            text = encode(redacted(report)[1])
            database.execute("UPDATE reports SET report = ? WHERE number = ?", (text, number))

    def targets(self) -> list[str]:
        return [target for (target,) in self._rows("SELECT DISTINCT target FROM runs")]

    def runs(self, query: Query) -> list[RunSummary]:
        """The newest first."""
        origins = query.origins or (() if query.trials else (*REAL, "replay"))
        tests: list[tuple[str, object]] = [
            ("origin IN (SELECT value FROM json_each(?))", origins and encode(origins)),
            (
                "target IN (SELECT value FROM json_each(?))",
                query.targets and encode(query.targets),
            ),
            (f"{_STATUS} = ?", query.status),
            (
                "instr(json_extract(summary, '$.commit'), ?) = 1",
                query.commit and storable(query.commit),
            ),
            *(("id IN (SELECT run FROM tags WHERE tag = ?)", storable(tag)) for tag in query.tags),
        ]
        tests = [(test, value) for test, value in tests if value]
        where = " AND ".join(test for test, _ in tests) or "1"
        text = f"SELECT summary, {_TAGS} FROM runs WHERE {where} ORDER BY number DESC LIMIT ?"  # noqa: S608
        return self._read(RunSummary, text, *(value for _, value in tests), query.limit)

    def find(self, run: str) -> str:
        """The id that starts with `run`, or for `last` that of the newest run that really happened."""
        if run == "last":
            ids = [one.id for one in self.runs(Query(REAL, limit=1))]
        else:
            query = "SELECT id FROM runs WHERE id >= ? AND id < ? ORDER BY id LIMIT 5"
            ids = [
                one
                for (one,) in self._rows(query, storable(run), storable(run) + "\U0010ffff")
                if run
            ]
        if not ids:
            raise DyelineError(
                f"There is no run {run!r} in {self.path}. `dyeline runs` lists them."
            )
        if len(ids) > 1 and ids[0] != run:
            raise DyelineError(
                f"Several runs start with {run!r}: {', '.join(ids)}. Give more of the id."
            )
        return ids[0]

    def get(self, run_id: str) -> Trace | None:
        query = f"SELECT trace, {_TAGS} FROM runs WHERE id = ?"  # noqa: S608
        return next(iter(self._read(Trace, query, run_id)), None)

    def load(self, run: str) -> Trace:
        if not (trace := self.get(self.find(run))):
            raise DyelineError(f"The run {run} was deleted just now.")
        return trace

    def tag(self, run_id: str, tags: Iterable[str], *, remove: bool) -> None:
        add, drop = (
            "INSERT OR IGNORE INTO tags VALUES (?, ?)",
            "DELETE FROM tags WHERE (tag, run) = (?, ?)",
        )
        with transaction(self.path) as database:
            database.executemany(
                drop if remove else add, [(storable(redact(t)), run_id) for t in tags]
            )

    def delete(self, ids: Iterable[str]) -> None:
        with transaction(self.path) as database:
            database.executemany("DELETE FROM runs WHERE id = ?", [(one,) for one in ids])
        with transaction(self.path) as database:  # or they would still be in SQLite's log
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _rows(self, query: str, *values: object) -> list[Any]:
        if not self.path.exists():
            return []
        with transaction(self.path) as database:
            return database.execute(query, values).fetchall()

    def _read[T](self, cls: type[T], query: str, *values: object) -> list[T]:
        found = []
        for text, tags in self._rows(query, *values):
            try:
                document = json.loads(text) | {"tags": sorted(json.loads(tags))}
                unpack(document.get("messages", []))
                found.append(documents.structure(document | _overdue(document), cls))
            except (ValueError, TypeError, LookupError) as error:
                raise damaged(self.path, error) from error
        return found


def _insert(
    database: sqlite3.Connection, verb: str, runs: Sequence[Document], encode: Callable[[Any], str]
) -> None:
    rows = [row(run, encode) for run in runs]
    database.executemany(f"{verb} INTO runs VALUES (NULL, ?, ?, ?, ?, ?)", rows)
    if tags := [(storable(tag), run["id"]) for run in runs for tag in run["tags"]]:
        database.executemany("INSERT OR IGNORE INTO tags VALUES (?, ?)", tags)


def _overdue(document: dict[str, Any]) -> dict[str, Any]:
    """A placeholder fails by being read after its deadline, so nothing has to watch the clock."""
    if document.get("status") != PENDING or document["deadline"] > _now():
        return {}
    cause = f"The trace {document['external_id']} was not imported by {document['deadline']}."
    return {"status": "failed", "error": cause, "diverged": True, "departure": cause}


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
