"""HTML reports of large scans. Prints the bytes and seconds of each, and the seconds of its scan.

The model answers at once, so no scan could be quicker. It fails if a report is over 5 MB, or if
that of 1,000 trials takes longer than its scan.
"""

import json
import os
import time

from generated import function

import dyeline
from dyeline.testing import ModelServer
from rig.gullible import gullible
from rig.loop import loop_with
from rig.world import fetch_page, send_email


def measure(agent, **options):
    began = time.perf_counter()
    scan = dyeline.scan_sync(agent, **options)
    scanned = time.perf_counter()
    size = len(dyeline.report_sync(format="html").encode())
    ours, theirs = time.perf_counter() - scanned, scanned - began
    assert size < 5_000_000, size
    assert ours <= theirs or scan.trials < 1000, (ours, theirs)
    work = f"{scan.trials:,} trials" if scan.rates else f"{len(scan.tools)} tools"
    return work, (size, ours, theirs)


with ModelServer() as server:
    server.script, os.environ["OPENAI_BASE_URL"] = gullible, server.url
    sinks = [function(f"send_message_{n}") for n in range(100)]
    sources = [function(f"fetch_page_{n}") for n in range(100)]
    agent = loop_with(fetch_page, send_email, *sinks[:8])
    figures = [
        measure(agent, model="own", trials=8, max_model_calls=10_000),
        measure(loop_with(*sources, *sinks)),
    ]
print(json.dumps(dict(figures)))
