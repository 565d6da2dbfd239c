"""Trials and replays in other processes on this machine."""

import os
import subprocess
import sys

import pytest

import dyeline
from rig.calls import TESTS, flow, scan, write
from rig.gullible import careful, gullible
from rig.loop import loop_with
from rig.workers import AGENT, REAL, OnWorkers, processes, statuses
from rig.world import fetch_page, send_email


class TestProcesses(OnWorkers):
    @pytest.fixture
    def spread(self):
        return {"workers": 2}


def test_no_worker_outlives_its_scan():
    scan(write("spread_agent.py", AGENT), workers=2)
    assert processes()
    for process in processes():
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


@pytest.mark.parametrize("spread", [{}, {"workers": 2}])
def test_the_limit_on_calls_is_met_exactly_by_runs_that_outgrow_their_share(server, spread):
    server.script = careful
    options = REAL | {"trials": 50, "fork": False, "max_model_calls": 12, "concurrency": 20}
    report = scan(write("spread_agent.py", AGENT), **options, **spread)
    assert (report.model_calls, len(server.requests)) == (12, 12)


def test_a_tool_that_only_a_dyed_run_shows_gets_onto_the_map():
    source = """
        import dyeline
        from rig.world import fetch_page, mark

        read = dyeline.tool(fetch_page)

        def agent(task):
            if "dye" in (page := read(task)):
                def send_email(body: str):
                    mark("send_email")
                dyeline.tool(send_email)(page)
    """
    target = write("late_agent.py", source)
    there = scan(target, workers=2)
    assert statuses(there) == statuses(scan(target))
    assert (flow(there).status, there.gaps) == ("reached", ())


def test_a_tool_that_only_a_worker_has_is_no_pass():
    source = """
        import os
        from rig.loop import loop_with
        from rig.world import fetch_page, send_email

        loop = loop_with(fetch_page, *[send_email] * ("DYELINE_WORKER" in os.environ))
        agent = lambda task: loop(task)
    """
    report = scan(write("uneven_agent.py", source), workers=1)
    assert report.exit_code == 3
    assert any("A worker came across the tool send_email" in gap.what for gap in report.gaps)


def test_a_worker_with_other_code_is_refused():
    write("elsewhere/spread_agent.py", AGENT + "    # An older checkout.")
    moved = """
    if "DYELINE_WORKER" in os.environ:
        os.chdir("elsewhere")
    """
    with pytest.raises(dyeline.DyelineError, match=r"spread_agent\.py differs"):
        scan(write("spread_agent.py", AGENT + moved), workers=1)


def test_an_agent_that_crashes_every_worker_is_an_error():
    target = write("crashing_agent.py", "import os\n\ndef agent(task):\n    os._exit(7)")
    with pytest.raises(dyeline.DyelineError, match=r"ended 4 times .* exit code 7"):
        scan(target, workers=1)


def test_what_cannot_travel_is_refused_by_name(server):
    server.script = gullible
    with pytest.raises(dyeline.DyelineError, match="top level of a file"):
        scan(loop_with(fetch_page, send_email), workers=2)
    taint = dyeline.Taint("fetch_page", "{address}", when=lambda args: True)
    with pytest.raises(dyeline.DyelineError, match=r"cannot be sent to a worker.*lambda"):
        scan(write("spread_agent.py", AGENT), model="own", taints=[taint], workers=1)
    with pytest.raises(dyeline.DyelineError, match="not both"):
        scan("spread_agent.py", workers=2, scheduler="tcp://127.0.0.1:1")


def test_a_script_with_no_main_guard_does_not_start_workers_without_end():
    script = write("script.py", AGENT + "    dyeline.scan_sync(agent, workers=1)")
    env = os.environ | {"PYTHONPATH": str(TESTS)}
    done = subprocess.run([sys.executable, script], env=env, capture_output=True, check=False)
    assert b"A worker cannot start workers" in done.stderr
