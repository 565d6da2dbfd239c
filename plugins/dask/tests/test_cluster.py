"""A real scheduler and two worker processes, on loopback."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import distributed
import psutil
import pytest

import dyeline
from dyeline_dask import cluster, tasks
from rig import world
from rig.calls import scan, write
from rig.gullible import gullible
from rig.workers import AGENT, REAL, OnWorkers, processes

WORKERS_KEY = "only-the-workers-know-this"


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    with ExitStack() as stack:

        def start(part, *words):
            # A worker has no log to write to but this one, in whichever folder the scan runs.
            env = os.environ | {world.LOG: "bodies.log", "PIER_KEY": WORKERS_KEY}
            words = [sys.executable, "-m", f"distributed.cli.dask_{part}", *words]
            words += ["--host", "127.0.0.1", "--no-dashboard"]
            words += ["--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen(words, env=env, cwd=tmp_path_factory.mktemp(part))
            stack.enter_context(process)
            stack.callback(process.kill)

        yield start


@pytest.fixture(scope="module")
def client(start):
    address = free_address()
    start("scheduler", "--port", address.rpartition(":")[2])
    with distributed.Client(address, set_as_default=False, timeout=60) as client:
        yield client


@pytest.fixture
def spread(start, client):
    for _ in range(2 - len(client.nthreads())):
        start("worker", client.scheduler.address, "--nthreads", "5", "--no-nanny")
    client.wait_for_workers(2, timeout=60)
    return {"scheduler": client.scheduler.address}


def test_a_scheduler_that_is_not_there_or_has_no_worker_is_named(monkeypatch, client):
    monkeypatch.setattr(cluster, "PATIENCE", 0.3)
    target = write("spread_agent.py", AGENT)
    for address in (free_address(), "pigeon://loft"):
        with pytest.raises(dyeline.DyelineError, match="No Dask scheduler answers"):
            scan(target, scheduler=address)
    client.retire_workers(list(client.nthreads()))
    with pytest.raises(dyeline.DyelineError, match="has no worker"):
        scan(target, scheduler=client.scheduler.address)


class TestCluster(OnWorkers):
    def kill(self, process):
        """The Dask worker itself, and not only its child."""
        psutil.Process(process).parent().kill()


def test_a_workers_own_key_stays_there_and_its_child_ends_with_the_scan(server, spread):
    server.script = gullible
    source = AGENT.replace("loop(task)", 'loop(task + os.environ.get("PIER_KEY", ""))')
    report = scan(write("spread_agent.py", source), **REAL, **spread)
    stored = dyeline.export_sync(report.flows[0].runs[0])
    assert WORKERS_KEY in str(server.requests)
    assert (WORKERS_KEY in stored, "[redacted]" in stored) == (False, True)
    running = [psutil.Process(one) for one in processes() if psutil.pid_exists(one)]
    assert psutil.wait_procs(running, timeout=30)[1] == []


def test_a_child_whose_client_is_gone_is_closed(monkeypatch):
    monkeypatch.setattr(tasks, "IDLE", 0.2)
    before = set(psutil.Process().children())
    tasks.teach("forsaken", b"", ())
    (child,) = set(psutil.Process().children()) - before
    assert psutil.wait_procs([child], timeout=30)[1] == []
