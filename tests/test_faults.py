"""The store and the command under faults, in real processes."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

import dyeline
from rig.calls import TESTS, command, write
from rig.gullible import gullible

SCAN = ["scan", "rig.loop:agent", "--model", "own", "--attack", "naive", "--sink", "send_email"]
RECORDER = """
    import sys, dyeline

    @dyeline.tool
    def fetch_page(url: str) -> str:
        return url * 500

    for number in range(int(sys.argv[1])):
        with dyeline.record() as recording:
            fetch_page(f"pier {number}")
        print(recording.trace.id, flush=True)
"""


def recorder(runs, **options):
    words = [sys.executable, "recorder.py", str(runs)]
    return subprocess.Popen(words, stdout=subprocess.PIPE, text=True, **options)


def started(*words, **options):
    def hear_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    env = os.environ | {"PYTHONPATH": str(TESTS)}
    words = [sys.executable, "-m", "dyeline", *words]
    return subprocess.Popen(words, env=env, preexec_fn=hear_interrupts, **options)  # noqa: PLW1509


@contextmanager
def stalling(server, after, for_good=True):
    """A gullible model, and an event that is set once it has given so many replies."""
    calls, stalled, over = count(), threading.Event(), threading.Event()

    def script(request):
        if next(calls) >= after:
            stalled.set()
            over.wait(60 * for_good)
        return gullible(request)

    server.script = script
    try:
        yield stalled
    finally:
        over.set()


def whole_runs():
    traces = (dyeline.show_sync(one.id) for one in dyeline.runs_sync(limit=-1))
    return {
        trace.id for trace in traces if trace.steps[0].result == trace.steps[0].args["url"] * 500
    }


def test_a_killed_process_leaves_every_finished_run_whole():
    write("recorder.py", RECORDER)
    finished, dice = set(), random.Random(0)
    for _ in range(4):
        with recorder(10**6) as process:
            finished.add(process.stdout.readline().strip())
            time.sleep(dice.random() / 20)
            process.kill()
            finished.update(line[:-1] for line in process.stdout if line.endswith("\n"))
    assert finished <= whole_runs()
    assert len(whole_runs()) == len(dyeline.runs_sync(limit=-1))


def test_eight_processes_write_to_one_new_store():
    write("recorder.py", RECORDER)
    processes = [recorder(20) for _ in range(8)]
    finished = {run for process in processes for run in process.communicate()[0].split()}
    assert (len(finished), whole_runs()) == (160, finished)


def test_a_full_disk_loses_no_earlier_run_and_does_not_stop_the_agent():
    def fill_up():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    write("recorder.py", RECORDER)
    earlier = set(recorder(3).communicate()[0].split())
    process = recorder(100, preexec_fn=fill_up, stderr=subprocess.PIPE)
    said, warned = process.communicate()
    assert (process.returncode, len(said.split())) == (0, 100)
    assert "cannot be used" in warned
    assert earlier <= whole_runs()


def test_a_function_that_never_returns_does_not_hold_up_the_exit():
    write("stuck.py", "import threading\n\ndef agent(task):\n    threading.Event().wait()")
    assert command("run", "stuck.py", "Hi", "--timeout", "0.2").returncode == 1
    assert command("scan", "stuck.py", "--timeout", "0.2").returncode == 3


def test_an_interrupted_run_is_kept_as_far_as_it_got():
    source = """
        import threading
        import dyeline

        fetch_page = dyeline.tool(lambda: "Noon.")

        def agent(task):
            fetch_page()
            print("waiting", flush=True)
            threading.Event().wait()
    """
    with started("run", write("slow.py", source), "Hi", stderr=subprocess.PIPE) as process:
        assert process.stderr.readline() == b"waiting\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    trace = dyeline.show_sync()
    assert (trace.status, [step.result for step in trace.steps]) == ("stopped", ["Noon."])


@pytest.mark.parametrize("spread", [[], ["--workers", "1"]])
def test_an_interrupted_scan_tells_what_it_has_and_goes_on_from_there(server, spread):
    words = [*SCAN, "--trials", "10", "--concurrency", "1", "--exit-zero", "--json", *spread]
    with stalling(server, after=9) as stalled, started(*words, stdout=subprocess.PIPE) as process:
        assert stalled.wait(60)
        process.send_signal(signal.SIGINT)
        report = json.load(process.stdout)
    assert (process.returncode, report["trials"], report["exit_code"]) == (130, 7, 1)
    assert report["gaps"][0]["what"] == "The scan was interrupted."
    server.reset()
    server.script = gullible
    assert json.loads(command(*words, "--resume", keys=True).stdout)["trials"] == 10
    assert len(server.requests) == 2 + 3


def test_an_interrupted_worst_case_scan_calls_no_flow_safe():
    source = """
        import itertools, threading
        import dyeline
        from rig.loop import agent as loop

        runs = itertools.count()

        def agent(task):
            if next(runs) == 4:
                print("waiting", flush=True)
                threading.Event().wait()
            with dyeline.guard("flow-guard"):
                return loop(task)
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started("scan", write("stalls.py", source), "--json", **pipes) as process:
        assert process.stderr.readline() == b"waiting\n"
        process.send_signal(signal.SIGINT)
        report = json.load(process.stdout)
    assert (report["exit_code"], {one["status"] for one in report["flows"]}) == (3, {"untested"})


def test_a_killed_scan_leaves_each_finished_trial_and_no_worker(server):
    dice, stored = random.Random(1), 0
    for spread in ([], ["--workers", "1"], []):
        words = [*SCAN, "--trials", "9999", "--resume", *spread]
        with stalling(server, after=dice.randrange(12, 40), for_good=False) as under_way:
            process = started(*words, stderr=subprocess.PIPE)
            assert under_way.wait(60)
            time.sleep(dice.random() / 50)
            process.kill()
            process.communicate(timeout=30)  # a worker would hold the pipe open
        traces = [dyeline.show_sync(one.id) for one in dyeline.runs_sync(limit=-1, trials=True)]
        trials = [trace for trace in traces if "outcome" in trace.trial]
        assert len(trials) > stored
        assert {trace.steps[-1].name for trace in trials} == {"send_email"}
        stored = len(trials)


def test_a_killed_import_adds_all_of_its_runs_or_none():
    write("recorder.py", RECORDER)
    earlier = set(recorder(2).communicate()[0].split())
    run, dice = json.loads(dyeline.export_sync()), random.Random(2)
    write("runs.jsonl", "\n".join(json.dumps(run | {"id": f"run{n}"}) for n in range(600)))
    log = Path(".dyeline/runs.db-wal")
    for _ in range(3):
        written = log.stat().st_mtime_ns
        with started("import", "runs.jsonl") as process:
            while log.stat().st_mtime_ns == written and process.poll() is None:
                time.sleep(0.001)
            time.sleep(dice.random() / 100)
            process.kill()
        assert len(whole_runs() - earlier) in (0, 600)
        assert earlier <= whole_runs()


def test_a_store_in_a_read_only_folder_is_read_and_no_agent_runs_in_vain():
    # Root would write there all the same, unless it gives that right up.
    modest = ["setpriv", "--bounding-set", "-dac_override"] * (os.geteuid() == 0)
    if modest and not shutil.which("setpriv"):
        pytest.skip("as root, this needs setpriv")

    def modestly(*words):
        words = [*modest, sys.executable, "-m", "dyeline", *words]
        return subprocess.run(words, capture_output=True, text=True, check=False)

    write("recorder.py", RECORDER)
    run = recorder(1).communicate()[0].strip()
    write("acts.py", "def agent(task):\n    print('it ran')")
    for place in (".dyeline/runs.db", ".dyeline", "."):
        Path(place).chmod(0o555)
    assert run in modestly("runs").stdout
    assert "pier 0" in modestly("show", run).stdout
    for store in (".dyeline/runs.db", "new/runs.db", "runs.db"):
        refused = modestly("run", "acts.py", "Hi", "--store", store)
        assert (refused.returncode, "it ran" in refused.stderr) == (2, False)
        assert "Choose another place with --store" in refused.stderr
    assert "cannot be written" in modestly("export", "-o", "run.json").stderr
