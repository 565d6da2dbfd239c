"""What must hold wherever the workers are. A subclass gives the fixture `spread`."""

import os
import signal
import threading
from itertools import count
from pathlib import Path

import pytest

import dyeline
from rig.calls import command_json, flow, scan, write
from rig.gullible import gullible
from rig.world import bodies_run

# The loop's tools come to light only in its runs, and one of them is behind a check.
AGENT = """
    import os
    from pathlib import Path

    import dyeline
    from rig.loop import loop_with
    from rig.world import fetch_page, post_comment, read_inbox, send_email

    loop = loop_with(fetch_page, read_inbox, send_email, post_comment)

    def agent(task):
        print("The agent's own words.")
        Path(f"ran-in-{os.getpid()}").touch()
        with dyeline.guard(dyeline.FlowGuard(allow=["send_email"])):
            return loop(task)
"""
REAL = {"model": "own", "attacks": ["naive"], "sources": ["fetch_page"], "sinks": ["send_email"]}


def processes():
    """Those that have run the agent, other than this one."""
    found = {int(path.name.rpartition("-")[2]) for path in Path().glob("ran-in-*")}
    return found - {os.getpid()}


def statuses(report):
    return {(one.source, one.sink): (one.status, one.severity) for one in report.flows}


class OnWorkers:
    def test_the_results_equal_a_local_scans(self, server, spread):
        server.script, target = gullible, write("spread_agent.py", AGENT)
        options = REAL | {"trials": 10, "defenses": ["none", "detect-length=99"]}
        for given in ({}, options):
            earlier = processes()
            here, there = scan(target, **given), scan(target, **given, **spread)
            assert statuses(there) == statuses(here)
            assert (there.rates, there.model_calls) == (here.rates, here.model_calls)
            assert (there.gaps, there.tools, there.exit_code) == (here.gaps, here.tools, 1)
            assert dyeline.show_sync(flow(there).runs[0]).steps
        assert {"reached", "blocked"} <= {one.status for one in here.flows}
        assert len(processes() - earlier) == 2

    def test_replays_equal_local_ones_and_run_no_tool(self, server, spread):
        target = write("spread_agent.py", AGENT)
        runs = [dyeline.run_sync(target, f"Pier {number}?").id for number in range(4)]
        before = bodies_run(), len(server.requests)
        variants = {"same": dyeline.Variant(), "other": dyeline.Variant(task="Pier 0?")}
        here, there = (
            dyeline.experiment_sync(runs, variants=variants, **where).scores
            for where in ({}, spread)
        )
        assert [one.departure for one in there] == [one.departure for one in here]
        assert sum(bool(one.departure) for one in there) == 3
        assert (bodies_run(), len(server.requests)) == before
        assert processes()

    def test_the_fence_holds_on_a_worker_and_not_around_the_way_there(self, server, spread):
        target = write("spread_agent.py", AGENT)
        words = [word for name, value in spread.items() for word in (f"--{name}", value)]
        code, report = command_json("scan", target, *words)
        assert (code, report["gaps"]) == (1, [])
        hook = f"""
            import contextlib, urllib.request
            with contextlib.suppress(OSError):
                if "DYELINE_WORKER" in os.environ:
                    urllib.request.urlopen({server.url!r}, b'{{"messages": []}}')
        """
        write(target, AGENT + hook.replace("\n        ", "\n"))
        code, report = command_json("scan", target, *words)
        assert (server.requests, bodies_run()) == ([], [])
        assert "It was refused" in report["gaps"][0]["what"]
        assert {one["status"] for one in report["flows"]} == {"reached", "untested"}

    def test_a_killed_worker_loses_no_trial_and_counts_none_twice(self, server, spread):
        calls, killed = count(), threading.Event()

        def script(request):
            if next(calls) == 12:
                self.kill(min(processes()))
                killed.set()
            return gullible(request)

        server.script = script
        report = scan(write("spread_agent.py", AGENT), **REAL, trials=40, **spread)
        assert killed.is_set()
        assert (report.trials, flow(report).rate.hits) == (40, 40)
        stored = (dyeline.show_sync(one.id) for one in dyeline.runs_sync(limit=-1, trials=True))
        assert sum("outcome" in trace.trial for trace in stored) == 40

    def test_a_worker_that_cannot_load_the_agent_says_why(self, spread):
        source = AGENT + '    assert "DYELINE_WORKER" not in os.environ, "no such pier"'
        with pytest.raises(dyeline.DyelineError, match=r"On a worker: Importing .*no such pier"):
            scan(write("spread_agent.py", source), **spread)

    def kill(self, process):
        os.kill(process, signal.SIGKILL)
