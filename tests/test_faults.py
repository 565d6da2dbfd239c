"""The store and the command under faults, in real processes."""

import os
import random
import resource
import signal
import subprocess
import sys
import time

import dyeline
from rig.calls import command, write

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
    words = [sys.executable, "-m", "dyeline", "run", write("slow.py", source), "Hi"]

    def hear_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(words, stderr=subprocess.PIPE, preexec_fn=hear_interrupts) as process:  # noqa: PLW1509
        assert process.stderr.readline() == b"waiting\n"
        os.kill(process.pid, signal.SIGINT)
        assert process.wait(30) == 130
    trace = dyeline.show_sync()
    assert (trace.status, [step.result for step in trace.steps]) == ("stopped", ["Noon."])
