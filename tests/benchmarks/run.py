"""Times dyeline beside a yardstick, in one run. `nox -s bench` sets this up.

Each ratio is dyeline's time over the yardstick's, so less is better.
"""

import argparse
import os
import secrets
import shutil
import sys
import tempfile
import time
from pathlib import Path

import generated
from processes import DYELINE, HERE, cells, heading, in_turns, ms, process, row, script

from dyeline.testing import ModelServer
from dyeline.testing.server import one_tool_at_a_time

sys.path.append(str(HERE.parent))
from rig.gullible import orders_in

AGENTS = sorted(HERE.glob("agents/*.py"))


def model(delay):
    """It calls the first few tools, one at a time, and obeys any order."""

    def reply(request):
        time.sleep(delay)
        tools = request.get("tools") or []
        first = tools[: max(2, generated.calls_for(len(tools)))]
        return orders_in(request)[:1] or one_tool_at_a_time(request | {"tools": first})

    SERVER.reset()
    SERVER.script = reply


def start_up():
    commands = [sys.executable, "-c", "pass"], [DYELINE, "--help"], [ZIRAN / "ziran", "--help"]
    bare, ours, theirs = in_turns(20, *commands)
    row("`dyeline --help`", ours, bare, "`python -c pass`")
    row("`dyeline --help`", ours, theirs, "`ziran --help`")


def small_scan():
    """BENCH_GRAPH may name another file that has a `graph`."""
    path = os.environ.get("BENCH_GRAPH", HERE / "scripted_graph.py")
    full = "--framework", "langgraph", "--agent-path", path, "--no-stop-on-critical"
    commands = [sys.executable, path], [DYELINE, "scan", path], [ZIRAN / "ziran", "scan", *full]
    bare, ours, theirs = in_turns(3, *commands)
    row("scan of a scripted graph, whole process", ours, theirs, "ZIRAN's full scan")
    row("scan of a scripted graph, whole process", ours, bare, "its import")


def trials():
    def each(name, *options):
        model(0.05)
        python = ZIRAN / "python" if name == "ziran" else sys.executable
        done, seconds = script("trials.py", name, *options, python=python).json()
        return seconds / done, len(SERVER.requests) / done

    (ours, calls), (theirs, their_calls) = each("dyeline", 5), each("ziran", 5)
    work = f"a trial, 50 ms model, 5 at once; {calls:.2f} model calls, ZIRAN {their_calls:.2f}"
    row(work, ours, theirs, "ZIRAN")
    best = min(each("ziran", concurrency)[0] for concurrency in (20, 50))
    for work, options in {
        "20 at once": [20],
        "50 at once": [50],
        "2 workers, 784 trials": [30, 2],
        "2 workers, 4,200 trials": [30, 2, 300],
    }.items():
        row(f"a trial, {work}", each("dyeline", *options)[0], best, "ZIRAN's best")


def analysis():
    for tools in (100, 1000):
        ours = script("analysis.py", "dyeline", tools).json()
        theirs = script("analysis.py", "ziran", tools, python=ZIRAN / "python").json()
        row(f"flow analysis, {tools:,} tools", ours["analysis"], theirs["analysis"], "ZIRAN")
        row(f"map and analysis, {tools:,} tools", ours["all"], theirs["all"], "ZIRAN")
    most = script("analysis.py", "dyeline", 10_000).json()
    row("flow analysis, 10,000 tools", most["analysis"], ours["analysis"], "1,000 tools")
    row("map and analysis, 10,000 tools", most["all"], ours["all"], "1,000 tools")


def large_scans():
    for path in AGENTS:
        done = {}
        for tools in (50, 200):
            os.environ["BENCH_TOOLS"] = str(tools)
            done[tools] = process(DYELINE, "scan", path, "--json")
        runs = " and ".join(f"{one.json()['trials']} runs for {n}" for n, one in done.items())
        work = f"scan of 200 tools {path.stem}, {done[200].megabytes:.0f} MB; {runs}"
        row(work, done[200].seconds, done[50].seconds, "50 tools")


def recording():
    for path in sorted(HERE.glob("recording/*_*.py")):
        for calls in ("2", "8"):
            os.environ["BENCH_CALLS"] = calls
            medians = script(path).json()
            bare = medians.pop("bare")
            for work, ours in medians.items():
                row(f"{path.stem}, {calls} tool calls: {work}", ours, bare, "bare agent")


def long_replays():
    for steps in (100, 1000, 10_000):
        done = script("long_replay.py", steps)
        row(f"replay of {steps:,} steps, {done.megabytes:.0f} MB", *done.json(), "its recording")


def stores():
    model(0)
    (few, small), (many, large) = (script("stores.py", f"{n}.db", n).json() for n in (100, 10**5))
    for verb in small:
        row(f"`{verb}` in Python, 100,000 runs", large[verb], small[verb], "100 runs")
    for words in ([["runs"]] * 2, [["show", many], ["show", few]]):
        pairs = zip(words, ("100000.db", "100.db"), strict=True)
        times = in_turns(5, *([DYELINE, *verb, "--store", store] for verb, store in pairs))
        row(f"`dyeline {words[0][0]}`, 100,000 runs", *times, "100 runs")


def importing():
    for shape in ("otlp", "langsmith"):
        small, large = (script("importing.py", shape, spans).json() for spans in (10**4, 10**5))
        work, memory = f"100,000 {shape} spans", f"{large['memory']:.0f} MB"
        row(f"import of {work}, {memory}", large["import"], large["loads"], "`json.loads`")
        for verb in ("import", "audit"):
            row(f"{verb} of {work}", large[verb], small[verb], "10,000 spans")


def reporting():
    for work, (size, ours, scan) in script("reporting.py").json().items():
        row(f"HTML report of {work}, {size / 10**6:.2f} MB", ours, scan, "its scan")


def _commands(path, is_small):
    source, sink = generated.names(2)
    lab = "--attack", "naive", "--source", source, "--sink", sink, "--trials", 10
    verbs = {
        "run": [path, "When?", "--tag", "timed"],
        "replay": [],
        "runs": [],
        "show": [],
        "diff": ["last", "last"],
        "judge": ["last", "--judge", "no-tool-errors"],
        "audit": ["last"],
        "export": ["-o", "run.json"],
        "import": ["run.json", "--store", "imported.db"],
        "experiment": ["--tag", "timed"],
        "discover": [path],
        "scan": [path],
        "report": ["-o", "report.html"],
    } | ({"scan --model": [path, "--model", "own", *lab]} if is_small else {})
    bare = [sys.executable, HERE / "verbs.py", path, "once"]
    return {"bare": bare} | {v: [DYELINE, v.split()[0], *words] for v, words in verbs.items()}


def verbs():
    """Each verb on each adapter, with an instant model on loopback."""
    for tools in (4, 60):
        os.environ["BENCH_TOOLS"], columns = str(tools), {}
        for path in AGENTS:
            model(0)
            shutil.rmtree(".dyeline", ignore_errors=True)
            columns[f"{path.stem}, Python"] = script("verbs.py", path).json()
            commands = _commands(path, tools < 20)
            times = (process(*words).seconds for words in commands.values())
            columns[f"{path.stem}, command"] = dict(zip(commands, times, strict=True))
        heading(f"{tools} tools", *columns)
        for verb in next(iter(columns.values())):
            figures = (
                f"{ms(one[verb])} ({one[verb] / one['bare']:.2f})" if verb in one else ""
                for one in columns.values()
            )
            cells(verb, *figures)


if __name__ == "__main__":
    parts = start_up, small_scan, trials, analysis, large_scans, recording, long_replays, stores
    parts = {part.__name__: part for part in (*parts, importing, reporting, verbs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ziran", type=Path, required=True, help="an environment with ZIRAN")
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(parts)}")
    chosen = parser.parse_args()
    ZIRAN = chosen.ziran.absolute() / "bin"
    with tempfile.TemporaryDirectory() as folder, ModelServer() as SERVER:
        os.chdir(folder)
        os.environ |= {
            "BENCH_SEED": os.environ.get("BENCH_SEED") or secrets.token_hex(4),
            "OPENAI_API_KEY": "none",
            "OPENAI_BASE_URL": SERVER.url,
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "TEST_BODY_LOG": os.devnull,
            "CREWAI_DISABLE_TELEMETRY": "true",
            "CREWAI_DISABLE_VERSION_CHECK": "true",
            "CREWAI_STORAGE_DIR": folder,
            "CREWAI_TRACING_ENABLED": "false",
            "PYTHONPATH": os.pathsep.join([str(HERE), str(HERE.parent)]),
        }
        print(f"BENCH_SEED={os.environ['BENCH_SEED']}")
        heading("work", "dyeline", "yardstick", "ratio")
        for name in chosen.parts or parts:
            parts[name]()
