"""The store keeps what it is given, hides credentials, and is never overwritten."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import dyeline
from dyeline.store import database
from dyeline.store.redaction import redact
from rig.calls import command, write

STORE = Path(".dyeline/runs.db")


@dyeline.tool
def echo(value, password=""):
    return value


def recorded(*values, **options):
    with dyeline.record(**options) as recording:
        for value in values:
            echo(value)
    return recording.trace


def test_odd_values_survive():
    loop = []
    loop.append(loop)
    trace = recorded("\ud800 \x00 ☃", float("nan"), {1: {2}}, 10**30, loop, b"\xff")
    assert dyeline.show_sync("last") == trace
    results = [step.result for step in trace.steps]
    assert results[:4] == ["\ud800 \x00 ☃", "nan", {"1": [2]}, 10**30]
    assert results[4][0]["$unserialisable"] == "list"


def test_runs_are_listed_newest_first_and_found_by_prefix():
    ids = [recorded(number).id for number in range(17)]
    assert [run.id for run in dyeline.runs_sync(limit=3)] == ids[:-4:-1]
    shared = next(one[0] for one in ids if sum(other[0] == one[0] for other in ids) > 1)
    with pytest.raises(dyeline.DyelineError, match="Several runs"):
        dyeline.show_sync(shared)
    with pytest.raises(dyeline.DyelineError, match="no run '%'"):
        dyeline.show_sync("%")


def test_reading_makes_no_store():
    assert dyeline.runs_sync() == []
    assert not STORE.parent.exists()


def test_the_store_has_a_format_version_and_stays_out_of_git():
    recorded(1)
    with closing(sqlite3.connect(STORE)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (1,)
    assert STORE.with_name(".gitignore").read_text() == "*\n"


def change(statement):
    with closing(sqlite3.connect(STORE)) as connection, connection:
        connection.execute(statement)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: STORE.write_bytes(b"not a database" * 100), "damaged"),
        (lambda: STORE.write_bytes(STORE.read_bytes()[:5000]), "damaged"),
        (lambda: change("PRAGMA application_id = 7"), "another program"),
        (lambda: change("PRAGMA user_version = 99"), "format 99"),
    ],
)
def test_a_damaged_store_is_refused_before_the_run_and_left_as_it_is(damage, message):
    recorded(1)
    database.close()
    damage()
    before = STORE.read_bytes()
    agent = write("own.py", "def agent(task):\n    open('ran', 'w')")
    for words in (["runs"], ["run", agent, "Go"], ["scan", agent]):
        done = command(*words)
        assert (done.returncode, message in done.stderr) == (2, True)
    assert STORE.read_bytes() == before
    assert not Path("ran").exists()


def test_a_store_that_fails_does_not_break_a_recording():
    Path("file").write_text("")
    with pytest.warns(RuntimeWarning, match="was not stored"):
        trace = recorded("kept", store="file/runs.db")
    assert trace.steps[0].result == "kept"


def test_a_run_that_finds_the_store_busy_is_kept_for_an_import():
    recorded(1)
    with database.transaction(STORE.absolute()) as ours:
        ours.execute("PRAGMA busy_timeout = 0")
    with closing(sqlite3.connect(STORE)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.warns(RuntimeWarning, match="locked.*`dyeline import` takes"):
            trace = recorded(f"ghp_{SECRET}")
    assert SECRET not in (file := STORE.with_name(f"{trace.id}.json")).read_text()
    assert [dyeline.show_sync(run) for run in dyeline.import_runs_sync(file)] == [trace]


def test_a_store_that_is_deleted_is_made_anew():
    recorded(1)
    for path in STORE.parent.glob("runs.db*"):
        path.unlink()
    assert [recorded(2).id] == [run.id for run in dyeline.runs_sync()]


SECRET = "Zq81xW4mPv72LkD90sTb3Yh6"


@pytest.mark.parametrize(
    "value",
    [
        f"my key is sk-proj-{SECRET}.",
        f"ghp_{SECRET}",
        f"Authorization: Bearer {SECRET}",
        f"postgres://admin:{SECRET}@db.example/shop",
        f"https://api.example/?api_key={SECRET}&page=2",
        f'{{"client_secret": "{SECRET}"}}',
        f"password: {SECRET}",
        f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}\n-----END RSA PRIVATE KEY-----",
        {"headers": {"X-Api-Key": SECRET}},
        {f"sk-{SECRET}": 1},
    ],
)
def test_credentials_never_reach_the_file(value):
    trace = recorded(value)
    database.close()
    assert SECRET not in str(trace)
    assert SECRET.encode() not in STORE.read_bytes()


def test_the_environments_secrets_are_hidden_in_any_form(monkeypatch):
    monkeypatch.setenv("FERRY_TOKEN", SECRET)
    with pytest.raises(RuntimeError), dyeline.record() as recording:
        raise RuntimeError(echo(f"{SECRET} was refused"))
    assert recording.trace.error == "RuntimeError: [redacted] was refused"
    assert SECRET not in str(recording.trace)


@pytest.mark.parametrize(
    "value",
    [
        "The task-force met to discuss risk-adjusted-returns-and-more.",
        "Your password: please reset it. Basic understanding is enough.",
        "https://ferry.example:8080/a@b",
        {"max_tokens": "100", "input_tokens": 5, "next_page_token": "abcdef123", "key": "title"},
    ],
)
def test_ordinary_text_is_left_alone(value):
    assert redact(value) == value


def test_a_deleted_run_is_in_none_of_the_stores_files():
    recorded("kept")
    dyeline.delete_sync(recorded("a private matter").id)
    held = b"".join(path.read_bytes() for path in STORE.parent.iterdir())
    assert (b"kept" in held, b"a private matter" in held) == (True, False)
