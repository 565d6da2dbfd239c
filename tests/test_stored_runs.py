"""Tags, commits, filters, deleting, and runs as files."""

import json
import subprocess
from pathlib import Path

import pytest

import dyeline
from dyeline import Message, ModelReply, ModelRequest
from dyeline.store import database
from rig.calls import command, command_json, write

ECHO = "def agent(task):\n    return {'fail': None}[task] if task == 'boom' else task\n"


def ids(**filters):
    return [run.id for run in dyeline.runs_sync(**filters)]


def test_runs_are_filtered_tagged_and_deleted():
    first = dyeline.run_sync(write("a.py", ECHO), "one", tags=["nightly", "v1"]).id
    second = dyeline.run_sync(write("b.py", ECHO), "boom", tags="nightly").id
    assert ids(tags=["nightly"]) == [second, first]
    assert (
        ids(tags=["nightly", "v1"]) == ids(target="./a.py") == ids(target="a.py:agent") == [first]
    )
    assert (ids(status="failed"), ids(target="c.py"), ids(origins=["replay"])) == ([second], [], [])
    assert command_json("tag", second[:6], "v1", "x")[1]["tags"] == ["nightly", "v1", "x"]
    assert dyeline.tag_sync(second, "nightly", remove=True).tags == ("v1", "x")
    assert command("delete", first, "nonsense").returncode == 2
    assert command_json("delete", second)[1]["runs"] == [second]
    assert ids(tags=["v1"]) == [first]


def test_a_run_carries_its_targets_commit():
    def git(*words):
        identity = "-c", "user.name=test", "-c", "user.email=test@test.invalid"
        return subprocess.check_output(["git", "-C", "repo", *identity, *words], text=True).strip()

    path = write("repo/own.py", ECHO)
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "First")
    commit = git("rev-parse", "HEAD")
    assert command_json("run", path, "Go")[1]["commit"] == commit
    write(path, ECHO + "\n# changed")
    assert command_json("run", path, "Go")[1]["commit"] == f"{commit}-dirty"
    assert (len(ids(commit=commit[:7])), ids(commit="zzz")) == (2, [])


@pytest.mark.parametrize("as_one_text", [False, True])
def test_a_conversations_stored_size_grows_with_its_length(as_one_text):
    def size(turns):
        said = []
        with dyeline.record(store=f"{turns}.db") as recording:
            for turn in range(turns):
                said.append(f"Turn {turn}: {'words ' * 50}")
                texts = ["\n".join(said) + "\nThought:"] if as_one_text else said
                request = ModelRequest("m", tuple(Message("user", text) for text in texts))
                dyeline.current_seam().model(request, ModelReply, str).run(str)
        assert dyeline.show_sync(store=f"{turns}.db") == recording.trace
        database.close()
        return Path(f"{turns}.db").stat().st_size

    assert size(400) < 4.5 * size(100)


@pytest.fixture
def exported():
    trace = dyeline.run_sync("rig.loop:agent", "Grüße \ud800 \x9b", tags=["kept"])
    return trace, dyeline.export_sync(trace.id)


def test_the_command_exports_readable_json_and_imports_it_whole(exported):
    trace, text = exported
    assert command("export", trace.id).stdout == text
    assert '\n      "text": "Grüße \\ud800 \\u009b"' in text
    assert command("export", "-o", "out/run.json").returncode == 0
    assert command_json("import", "out/run.json", "--store", "new.db") == (
        0,
        {"runs": [trace.id], "done": "Imported"},
    )
    assert dyeline.show_sync(trace.id, store="new.db") == trace


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_is_the_same_run(exported, encoding):
    Path("run.json").write_text(exported[1], encoding, newline="\r\n")
    assert dyeline.show_sync("run.json") == exported[0]


def changed(**fields):
    return lambda text: json.dumps(json.loads(text) | fields)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "cut short"),
        (lambda text: "[]", "not a run"),
        (lambda text: "[" * 100_000, "nested"),
        (changed(version=2), "format version 2.*Upgrade"),
        (changed(status="fine"), r"\$.status"),
        (changed(tags="abc"), "tags"),
        (changed(messages=[]), "step 0 lacks"),
        (changed(id=""), "no usable id"),
        (changed(output="edited"), "a different run has that id"),
    ],
)
def test_a_bad_file_is_refused_and_nothing_is_imported(exported, damage, message):
    Path("good.json").write_text(exported[1])
    Path("bad.json").write_text(damage(exported[1]))
    with pytest.raises(dyeline.DyelineError, match=f"bad.json.*{message}"):
        dyeline.import_runs_sync("good.json", "bad.json", store="new.db")
    assert ids(store="new.db") == []
