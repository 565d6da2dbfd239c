"""dyeline asks the user's system for a run, and the import of its trace settles it."""

import time

import pytest

import dyeline
from dyeline import Variant
from rig.calls import command_json, write

SYSTEM = """
import json

def start(task):
    said = [{"role": "user", "content": task}, {"role": "assistant", "content": "Noon."}]
    with open("log.jsonl", "w") as log:
        json.dump({"id": "Job-7", "messages": said}, log)
    return "job7"

def broken(task):
    return None
"""


@pytest.fixture
def baseline():
    write("system.py", SYSTEM)
    said = '[{"role": "user", "content": "When?"}, {"role": "assistant", "content": "Noon."}]'
    return dyeline.import_runs_sync(write("old.json", said))[0]


def test_an_import_in_another_process_adopts_the_placeholder_and_settles(baseline):
    judge = write("own.py", "def at_one(trace):\n    return trace.id == %r\n" % baseline)  # noqa: UP031
    words = "--function", "system.py:start", "--judge", f"{judge}:at_one"
    code, report = command_json("experiment", baseline, *words)
    waiting = report["scores"][1]
    assert (code, waiting["status"]) == (3, "pending_import")
    assert dyeline.audit_sync([waiting["run"]]).exit_code == 3
    assert command_json("import", "log.jsonl")[0] == 0
    adopted = dyeline.show_sync(waiting["run"])
    assert (adopted.status, adopted.output, adopted.baseline) == ("ok", "Noon.", baseline)
    write(judge, "")  # the import has run the judge already
    code, report = command_json("settle")
    assert (code, report["scores"][1]["verdicts"]["own.py:at_one"]["passed"]) == (1, False)


def test_the_import_may_come_first(baseline):
    first = dyeline.replay_sync(baseline, function="system.py:start", task="Other")
    dyeline.delete_sync(first.id)
    dyeline.import_runs_sync("log.jsonl")
    again = dyeline.replay_sync(baseline, function="system.py:start")
    assert (again.status, again.diverged) == ("ok", True)
    assert "Other" in again.departure


def test_with_no_import_by_the_deadline_it_fails_for_good(baseline):
    variants = {"late": Variant(function="system.py:start", import_deadline=1)}
    report = dyeline.experiment_sync([baseline], variants=variants, judges=["no-tool-errors"])
    time.sleep(1)
    dyeline.import_runs_sync("log.jsonl")
    (failed,) = dyeline.runs_sync(status="failed")
    assert "job7 was not imported by" in dyeline.show_sync(report.scores[1].run).error
    settled = dyeline.settle_sync()
    assert (settled.scores[1].run, settled.scores[1].status) == (failed.id, "failed")
    assert (settled.exit_code, settled.scores[1].verdicts["no-tool-errors"].passed) == (3, None)


def test_a_judge_that_was_an_object_is_given_again(baseline):
    def fine(trace):
        return trace.output == "Noon."

    variants = {"new": Variant(function="system.py:start")}
    dyeline.experiment_sync([baseline], variants=variants, judges=[fine])
    dyeline.import_runs_sync("log.jsonl")
    assert dyeline.settle_sync().exit_code == 3
    assert dyeline.settle_sync(judges=[fine]).exit_code == 0


def test_mistakes_are_named(baseline):
    assert "must return the id" in dyeline.replay_sync(baseline, function="system.py:broken").error
    with pytest.raises(dyeline.DyelineError, match="cannot change a run"):
        dyeline.replay_sync(baseline, function="system.py:start", system="Be rude.")
    with pytest.raises(dyeline.DyelineError, match="Did you mean 'start'"):
        dyeline.replay_sync(baseline, function="system.py:strat")


def test_a_function_in_the_settings_runs_only_when_it_is_named(baseline, folder):
    write("dyeline.toml", '[variants.real]\nfunction = "system.py:start"')
    with pytest.raises(dyeline.DyelineError, match="really runs"):
        dyeline.experiment_sync([baseline])
    assert not (folder / "log.jsonl").exists()
    dyeline.experiment_sync([baseline], variants=["real"])
    assert (folder / "log.jsonl").exists()
