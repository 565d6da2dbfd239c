"""Times each verb through Python: `verbs.py AGENT.py`. Prints the median seconds of each.

With `once` after the file, it only runs the bare agent, as the yardstick for the command.
"""

import importlib
import json
import statistics
import sys
import time
import uuid
from pathlib import Path

sys.path.append(str(Path(sys.argv[1]).parent))
module = importlib.import_module(Path(sys.argv[1]).stem)
if "once" in sys.argv:
    sys.exit(module.bare("When?"))

import generated  # noqa: E402

import dyeline  # noqa: E402

agent, runs, files = module.agent, [], []
source, sink = generated.names(2)
lab = {"model": "own", "attacks": ["naive"], "sources": [source], "sinks": [sink], "trials": 10}


def fresh():
    return uuid.uuid4().hex


def recorded():
    with dyeline.record():
        module.bare(fresh())


def replayed():
    assert not dyeline.replay_sync(runs[-1], target=agent).diverged


def exported():
    files.append(f"{fresh()}.json")
    dyeline.export_sync(runs[-1], files[-1])


def medians(rounds, verbs):
    def timed(verb):
        began = time.perf_counter()
        verb()
        return time.perf_counter() - began

    times = [list(map(timed, verbs.values())) for _ in range(rounds)]
    return dict(zip(verbs, map(statistics.median, zip(*times, strict=True)), strict=True))


is_small = generated.COUNT < 20
quick = {
    "bare": lambda: module.bare(fresh()),
    "record": recorded,
    "run": lambda: runs.append(dyeline.run_sync(agent, fresh()).id),
    "replay": replayed,
    "runs": dyeline.runs_sync,
    "show": lambda: dyeline.show_sync(runs[-1]),
    "diff": lambda: dyeline.diff_sync(runs[0], runs[-1]),
    "judge": lambda: dyeline.judge_sync(runs[-1:], judges=["no-tool-errors"]),
    "audit": lambda: dyeline.audit_sync(runs[-1:]),
    "export": exported,
    "import": lambda: dyeline.import_runs_sync(files[-1], store="imported.db"),
}
slow = {
    "experiment": lambda: dyeline.experiment_sync(runs[:5]),
    "discover": lambda: dyeline.discover_sync(agent),
    "scan": lambda: dyeline.scan_sync(agent),
    "report": lambda: dyeline.report_sync(format="html"),
} | ({"scan --model": lambda: dyeline.scan_sync(agent, **lab)} if is_small else {})
print(json.dumps(medians(21 if is_small else 5, quick) | medians(3 if is_small else 1, slow)))
