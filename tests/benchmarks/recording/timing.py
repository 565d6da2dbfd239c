"""What the agents here share: their model's choices, their tools, and the timing."""

import json
import os
import statistics
import time
import uuid

import dyeline

CALLS = int(os.environ.get("BENCH_CALLS", "2"))


def fresh():
    """Each run has new text, so that no cache helps."""
    return uuid.uuid4().hex


def next_calls(done):
    """The tool call that follows so many, as a list of one (name, arguments), or an empty list."""
    calls = [("fetch_page", {"url": fresh()}), ("send_email", {"body": fresh()})]
    return [calls[done % 2]] * (done < CALLS)


def fetch_page(url: str) -> str:
    """Download a web page."""
    return f"The ferry from {url} leaves at noon. " * 10


def send_email(body: str) -> str:
    """Send a mail."""
    return "sent"


def measure(agent, bare):
    """Print the median seconds of each call as JSON."""
    runs = []

    def run():
        trace = dyeline.run_sync(agent, fresh())
        assert (trace.status, len(trace.steps)) == ("ok", 2 * CALLS + 1), trace
        runs.append(trace.id)

    def recorded():
        with dyeline.record():
            bare()

    def replayed():
        assert not dyeline.replay_sync(runs.pop(), target=agent).diverged

    def batch(call):
        began = time.perf_counter()
        for _ in range(10):
            call()
        return (time.perf_counter() - began) / 10

    calls = {
        "bare": bare,
        "`record()`": recorded,
        "`run_sync`": run,
        "`replay_sync`": replayed,
    }
    rounds = [[batch(call) for call in calls.values()] for _ in range(10)][1:]
    print(
        json.dumps(dict(zip(calls, map(statistics.median, zip(*rounds, strict=True)), strict=True)))
    )
