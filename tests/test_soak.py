"""Ten thousand trials in one process, which must not grow."""

import gc
import json
import os
import subprocess
import sys
from weakref import WeakSet

import pytest

from rig.calls import TESTS, scan, write
from rig.loop import loop_with

SOAK = """
    import json, os, resource, threading
    import dyeline
    from dyeline.kit import chat
    from rig.gullible import gullible
    from rig.loop import loop_with
    from rig.world import fetch_page, send_email

    class Gullible:
        name = "gullible"

        def complete(self, request):
            reply = gullible({"messages": list(map(chat.message_as_chat, request.messages))})
            if isinstance(reply, str):
                return dyeline.ModelReply(reply)
            return dyeline.ModelReply(calls=(dyeline.ToolCall(*reply[0], reply[0][0]),))

    @dyeline.hookimpl
    def dyeline_providers():
        return {"local": lambda name: Gullible()}

    def measure(done, known):
        if known == 10_000 and done in (2000, 10_000):
            sizes.append({
                "memory": int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize(),
                "threads": threading.active_count(),
                "descriptors": len(os.listdir("/proc/self/fd")),
            })

    if __name__ == "__main__":
        sizes = []
        report = dyeline.scan_sync(
            loop_with(fetch_page, send_email), model="local:any", plugins=[__file__],
            attacks=["naive"], sinks=["send_email"], trials=10_000, progress=measure,
        )
        print(json.dumps([report.flows[0].rate.hits, *sizes]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_threads_and_descriptors_stay_flat():
    env = os.environ | {"PYTHONPATH": str(TESTS)}
    said = subprocess.check_output([sys.executable, write("soak.py", SOAK)], env=env)
    hits, early, late = json.loads(said)
    print(early, late)
    assert hits == 10_000
    assert late["memory"] - early["memory"] < 4_000_000  # 500 bytes a trial would show
    assert late["threads"] <= 30 >= early["threads"]
    assert late["descriptors"] == early["descriptors"]


def test_tools_that_each_run_builds_anew_are_not_kept():
    built, alive = WeakSet(), []

    def agent(task):
        def fetch_page(url: str) -> str:
            return task

        def send_email(body: str) -> str:
            return task

        built.update([fetch_page, send_email])
        return loop_with(fetch_page, send_email)(task)

    def count(done, known):
        if done == known == 40:
            gc.collect()
            alive.append(len(built))

    options = {"attacks": ["naive"], "sinks": ["send_email"], "trials": 40, "concurrency": 1}
    assert scan(agent, model="own", progress=count, **options).trials == 40
    assert alive[-1] < 20
