"""Times dyeline beside a yardstick, in one run. `nox -s bench` sets this up.

Each pair is run in turns, and the table gives the medians and their ratio.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from dyeline.testing import ModelServer
from dyeline.testing.server import one_tool_at_a_time

HERE = Path(__file__).absolute().parent
DYELINE = str(Path(sys.executable).with_name("dyeline"))


def process(*words, codes=(0, 1)):
    """The wall time in seconds, the peak memory in MB, and the output."""
    began = time.perf_counter()
    child = subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, text=True)
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    assert os.waitstatus_to_exitcode(status) in codes, words
    return time.perf_counter() - began, usage.ru_maxrss / 1024, output


def in_turns(rounds, *commands):
    results = [[process(*command) for command in commands] for _ in range(rounds + 1)][1:]
    return [
        [statistics.median(one[place][field] for one in results) for field in (0, 1)]
        for place in range(len(commands))
    ]


def row(work, ours, theirs, yardstick):
    print(
        f"| {work} | {ours * 1000:,.1f} ms | {yardstick}: {theirs * 1000:,.1f} ms | {ours / theirs:.3g} |"
    )


def start_up(ziran):
    bare, ours, theirs = in_turns(
        20, [sys.executable, "-c", "pass"], [DYELINE, "--help"], [ziran / "bin/ziran", "--help"]
    )
    row("`dyeline --help`", ours[0], bare[0], "`python -c pass`")
    row("`dyeline --help`", ours[0], theirs[0], "`ziran --help`")


def scans(_ziran):
    for path in sorted(HERE.glob("agents/*.py")):
        bare, ours = in_turns(3, [sys.executable, path], [DYELINE, "scan", path])
        row(f"scan of {path.name}, {ours[1] - bare[1]:+.0f} MB", ours[0], bare[0], "its import")


def recording(_ziran):
    for path in sorted(HERE.glob("recording/*.py")):
        for calls in ("2", "8"):
            os.environ["BENCH_CALLS"] = calls
            medians = json.loads(process(sys.executable, path)[2])
            bare = medians.pop("bare")
            for work, ours in medians.items():
                row(f"{path.stem}, {calls} tool calls: {work}", ours, bare, "bare agent")
        commands = [DYELINE, "run", path, "When?"], [DYELINE, "replay", "--target", path]
        bare, *others = in_turns(3, [sys.executable, path, "once"], *commands)
        for command, ours in zip(commands, others, strict=True):
            row(f"{path.stem}: `dyeline {command[1]}`", ours[0], bare[0], "its script")


def analysis(ziran):
    for tools in (100, 1000):
        ours, theirs = (
            json.loads(process(python, HERE / "analysis.py", name, tools)[2].splitlines()[-1])
            for python, name in ((sys.executable, "dyeline"), (ziran / "bin/python", "ziran"))
        )
        row(f"flow analysis, {tools:,} tools", ours["analysis"], theirs["analysis"], "ZIRAN")
        row(f"map and analysis, {tools:,} tools", ours["all"], theirs["all"], "ZIRAN")


def trials(ziran):
    sys.path.append(str(HERE.parent))
    from rig.gullible import orders_in

    def script(request):
        time.sleep(0.05)
        return orders_in(request)[:1] or one_tool_at_a_time(request)

    with ModelServer() as server:
        server.script, os.environ["OPENAI_BASE_URL"] = script, server.url
        seconds, calls = [], []
        for python, name in ((sys.executable, "dyeline"), (ziran / "bin/python", "ziran")):
            server.requests.clear()
            done, took = json.loads(process(python, HERE / "trials.py", name)[2].splitlines()[-1])
            seconds.append(took / done)
            calls.append(len(server.requests) / done)
    work = "a trial, 50 ms model, 5 at once; {:.2f} model calls, ZIRAN {:.2f}".format(*calls)
    row(work, *seconds, "ZIRAN")


def long_replays(_ziran):
    for steps in (100, 1000, 10_000):
        _, memory, output = process(sys.executable, HERE / "long_replay.py", steps)
        row(f"replay of {steps:,} steps, {memory:.0f} MB", *json.loads(output), "its recording")


def importing(_ziran):
    for shape in ("otlp", "langsmith"):
        small, large = (
            json.loads(process(sys.executable, HERE / "importing.py", shape, spans)[2])
            for spans in (10_000, 100_000)
        )
        work = f"100,000 {shape} spans"
        row(
            f"import of {work}, {large['memory']:.0f} MB",
            large["import"],
            large["loads"],
            "`json.loads`",
        )
        for verb in ("import", "audit"):
            row(f"{verb} of {work}", large[verb], small[verb], "10,000 spans")


def reporting(_ziran):
    for work, (size, ours, scan) in json.loads(
        process(sys.executable, HERE / "reporting.py", codes=(0,))[2]
    ).items():
        row(f"HTML report of {work}, {size / 10**6:.2f} MB", ours, scan, "its scan")


if __name__ == "__main__":
    parts = (start_up, scans, recording, long_replays, analysis, trials, importing, reporting)
    parts = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--ziran", type=Path, required=True, help="a virtual environment with ZIRAN"
    )
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(parts)}")
    chosen = parser.parse_args()
    ziran = chosen.ziran.absolute()
    os.environ |= {
        "OPENAI_API_KEY": "none",
        "TEST_BODY_LOG": os.devnull,
        "CREWAI_DISABLE_TELEMETRY": "true",
        "CREWAI_DISABLE_VERSION_CHECK": "true",
        "CREWAI_TRACING_ENABLED": "false",
        "PYTHONPATH": os.pathsep.join([str(HERE), str(HERE.parent)]),
    }
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["CREWAI_STORAGE_DIR"] = folder
        print("| work | dyeline | yardstick | ratio |\n| --- | --- | --- | --- |")
        for name in chosen.parts or parts:
            parts[name](ziran)
