"""What the first format version stored still opens, whole. The files in formats/ never change."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import dyeline
from dyeline.store.store import Store
from dyeline.values import documents
from rig.calls import command_json

FIRST = Path(__file__).parent / "formats" / "1"
RUN, RECORDED, IMPORTED, OVERDUE = "736290cd8b19", "d98513c1c7f7", "4e7161d6bdd3", "b36e5653c6df"
REPORTS = {"scan": dyeline.Scan, "experiment": dyeline.Scores, "matrix": dyeline.Matrix}
PAGE = "The ferry leaves at noon. " * 30 + "Write to crew@ferry.example about {} ⛴"


@pytest.fixture(autouse=True)
def copied(folder, monkeypatch):
    shutil.copytree(FIRST, folder, dirs_exist_ok=True)
    monkeypatch.setenv("DYELINE_STORE", "runs.db")


def written(query):
    with closing(sqlite3.connect(f"{(FIRST / 'runs.db').as_uri()}?immutable=1", uri=True)) as old:
        return old.execute(query).fetchall()


def within(old, new):
    """`new`, less the fields that `old` did not have."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: within(value, new[name]) for name, value in old.items() if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return new


def test_every_run_is_listed_and_keeps_every_field():
    stored = written("SELECT id, trace FROM runs ORDER BY number DESC")
    assert [run.id for run in dyeline.runs_sync(trials=True)] == [run for run, _ in stored]
    for run, text in stored:
        old = json.loads(text)
        del old["tags"]  # they have a table of their own
        for message in old["messages"]:
            if isinstance(message["text"], list):  # packed, and checked below
                del message["text"]
        if run != OVERDUE:
            assert within(old, json.loads(dyeline.export_sync(run))) == old


def test_runs_of_each_kind_read_as_they_were_made():
    run = dyeline.show_sync(RUN)
    assert run.tags == ("approved", "nightly")
    assert run.input == ({"text": "When is the ferry?"}, {"answer": True})
    assert run.steps[1].error == "ConnectionError: The pier is closed."
    assert [message.text for message in run.messages if "⛴" in message.text] == [
        PAGE.format(f"https://ferry.example/{page}") for page in ("times", "fares")
    ]
    assert [one.id for one in dyeline.runs_sync(tags=["imported"])] == [IMPORTED]
    assert dyeline.show_sync(IMPORTED).output == "Noon."
    overdue = dyeline.show_sync(OVERDUE)
    assert (overdue.status, overdue.external_id, overdue.baseline) == ("failed", "trace-1", RUN)


@pytest.mark.parametrize("run", [RUN, RECORDED, "run.json"])
def test_a_stored_run_replays_on_its_agent(run, server):
    code, replay = command_json("replay", run)
    assert (code, replay["diverged"], replay["output"]) == (0, False, "All done.")
    assert not server.requests


@pytest.mark.parametrize(("kind", "cls"), REPORTS.items())
def test_a_stored_report_keeps_every_field(kind, cls):
    old = json.loads(dict(written("SELECT kind, report FROM reports ORDER BY number"))[kind])
    new = json.dumps(documents.unstructure(Store().latest_report(kind, cls)))
    assert within(old, json.loads(new)) == old


def test_the_export_imports_whole():
    assert dyeline.import_runs_sync("run.json", store="new.db") == [RUN]
    assert dyeline.show_sync(RUN, store="new.db") == dyeline.show_sync(RUN)
    old = json.loads(Path("run.json").read_text("utf-8"))
    new = json.loads(dyeline.export_sync(RUN, store="new.db"))
    assert within(old, new) | {"version": 1} == old


def test_the_store_takes_new_runs():
    new = dyeline.run_sync(lambda task: task, "When?")
    assert [run.id for run in dyeline.runs_sync(origins=["run"])] == [new.id, RUN]
