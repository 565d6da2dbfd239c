"""Runs and times the benchmark's processes, and prints its rows."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).absolute().parent
DYELINE = Path(sys.executable).with_name("dyeline")


class Done(NamedTuple):
    seconds: float
    megabytes: float
    output: str = ""

    def json(self):
        return json.loads(self.output.splitlines()[-1])


def process(*words, codes=(0, 1)):
    with tempfile.TemporaryFile("w+") as log:
        began = time.perf_counter()
        child = subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, stderr=log)
        output = child.stdout.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - began
        log.seek(0)
        assert os.waitstatus_to_exitcode(status) in codes, f"{words} failed:\n{log.read()}"
    return Done(seconds, usage.ru_maxrss / 1024, output)


def script(name, *words, python=sys.executable):
    return process(python, HERE / name, *words, codes=(0,))


def in_turns(rounds, *commands):
    """The median seconds of each, after a round to warm up."""
    times = [[process(*command).seconds for command in commands] for _ in range(rounds + 1)][1:]
    return list(map(statistics.median, zip(*times, strict=True)))


def cells(*values):
    print("|", " | ".join(values), "|", flush=True)


def heading(*names):
    print()
    cells(*names)
    cells(*["---"] * len(names))


def ms(seconds):
    return f"{seconds * 1000:,.{int(seconds < 0.1)}f} ms"


def row(work, ours, theirs, yardstick):
    cells(work, ms(ours), f"{yardstick}: {ms(theirs)}", f"{ours / theirs:.3g}")
