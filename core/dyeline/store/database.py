"""The SQLite file behind a store: opening it, its format, and its errors."""

import atexit
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import RLock

from dyeline.errors import DyelineError

FORMAT = 1
_APPLICATION = int.from_bytes(b"dyel")
_SCHEMA = f"""
CREATE TABLE runs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    origin TEXT NOT NULL,
    target TEXT NOT NULL,
    summary TEXT NOT NULL,
    trace TEXT NOT NULL
);
CREATE INDEX runs_by_origin ON runs (origin);
CREATE INDEX runs_by_target ON runs (target, origin);
CREATE TABLE tags (
    tag TEXT NOT NULL,
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    PRIMARY KEY (run, tag)
) WITHOUT ROWID;
CREATE INDEX runs_by_tag ON tags (tag);
CREATE TABLE reports (number INTEGER PRIMARY KEY, kind TEXT NOT NULL, report TEXT NOT NULL);
CREATE INDEX reports_by_kind ON reports (kind);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT}
"""

# Opening a file costs more than storing a run, so the latest connection stays open.
_lock = RLock()
_latest: dict[tuple[Path, int, int], sqlite3.Connection] = {}


@contextmanager
def transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """Create the store if need be. What the block writes is kept whole or not at all."""
    try:
        with _lock, _connection(path) as connection:
            yield connection
    except (OSError, sqlite3.OperationalError) as error:
        raise DyelineError(
            f"The store {path} cannot be used: {error}. Choose another place with --store."
        ) from error
    except sqlite3.DatabaseError as error:
        raise damaged(path, error) from error


def damaged(path: Path, cause: object) -> DyelineError:
    return DyelineError(
        f"The store {path} is damaged, or is not a dyeline store ({cause}). It was left as it is: "
        "move it aside, or choose another with --store."
    )


def _identity(path: Path) -> tuple[Path, int, int]:
    """Changes when the file is replaced or the process forks."""
    try:
        return path, path.stat().st_ino, os.getpid()
    except FileNotFoundError:
        return path, -1, os.getpid()


def _connection(path: Path) -> sqlite3.Connection:
    if connection := _latest.get(_identity(path)):
        return connection
    close()
    if not path.parent.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.parent.name == ".dyeline":  # traces hold the user's data
            (path.parent / ".gitignore").write_text("*\n")
    # In a folder where it cannot make its log, SQLite reads a file only if told that it is frozen.
    is_frozen = not (os.access(path.parent, os.W_OK) or Path(f"{path}-wal").exists())
    address = path.as_uri() + "?mode=ro&immutable=1" * is_frozen
    connection = sqlite3.connect(address, timeout=30, check_same_thread=False, uri=True)
    try:
        _prepare(connection, path)
    except BaseException:
        connection.close()
        raise
    # Another user may still write a frozen one, so it is never found again.
    return _latest.setdefault((path, 0, os.getpid()) if is_frozen else _identity(path), connection)


def _prepare(connection: sqlite3.Connection, path: Path) -> None:
    def is_empty() -> bool:
        return not connection.execute("SELECT 1 FROM sqlite_master").fetchone()

    if is_empty():
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            if is_empty():  # another process may have got there first
                for statement in _SCHEMA.split(";"):
                    connection.execute(statement)
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        raise damaged(path, "another program wrote it")
    if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
        raise DyelineError(
            f"The store {path} has format {version}, and this dyeline reads up to format {FORMAT}. "
            "Upgrade dyeline, or choose another store with --store."
        )
    # Changing the mode does not wait for other writers, and the store is sound in either mode.
    with suppress(sqlite3.OperationalError):
        connection.execute("PRAGMA journal_mode = WAL")
    for pragma in ("synchronous = NORMAL", "foreign_keys = ON", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}")


@atexit.register
def close() -> None:
    with _lock:
        while _latest:
            (_, _, process), connection = _latest.popitem()
            if process == os.getpid():
                connection.close()
            else:
                _inherited.append(connection)


_inherited: list[sqlite3.Connection] = []
"""Closing a parent's connection in a forked child would drop the parent's locks."""
