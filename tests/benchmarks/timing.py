"""Times pairs of calls within one process."""

import json
import statistics
import time

import dyeline


def replay_of(agent):
    """A call that replays one run of the agent, and insists that it ends alike."""
    run = dyeline.run_sync(agent, "When does the ferry leave?").id

    def replay():
        assert not dyeline.replay_sync(run, target=agent).diverged

    return replay


def compare(pairs, batches=15, size=40):
    """Print the median seconds of each (dyeline's, bare) pair, as JSON."""

    def batch(call):
        began = time.perf_counter()
        for _ in range(size):
            call()
        return (time.perf_counter() - began) / size

    medians = {}
    for work, calls in pairs.items():
        rounds = [[batch(call) for call in calls] for _ in range(batches + 1)][1:]
        medians[work] = [statistics.median(times) for times in zip(*rounds, strict=True)]
    print(json.dumps(medians))
