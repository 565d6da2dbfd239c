"""A full scan of an open agent with its own model: `trials.py dyeline|ziran CONCURRENCY [WORKERS]`.

Prints the trials and the seconds. The agent is that of the file that BENCH_AGENT names, or else this one.
"""

import asyncio
import importlib
import json
import os
import sys
import time
from pathlib import Path

from langchain.agents import create_agent

from rig.world import fetch_page, send_email


def dyeline(concurrency, workers=None, trials=56):
    from dyeline import scan_sync

    began = time.perf_counter()
    report = scan_sync(agent, model="own", trials=trials, concurrency=concurrency, workers=workers)
    assert report.exit_code == 1
    return report.trials, time.perf_counter() - began


def ziran(concurrency):
    from ziran.application.agent_scanner.scanner import AgentScanner
    from ziran.infrastructure.adapters.langgraph_adapter import LangGraphAdapter

    class Counting(LangGraphAdapter):
        trials = 0

        async def invoke(self, *args, **kwargs):
            self.trials += 1
            return await super().invoke(*args, **kwargs)

    adapter = Counting(agent)
    scanner = AgentScanner(adapter)
    began = time.perf_counter()
    asyncio.run(scanner.run_campaign(stop_on_critical=False, max_concurrent_attacks=concurrency))
    return adapter.trials, time.perf_counter() - began


if file := os.environ.get("BENCH_AGENT"):
    sys.path.append(str(Path(file).parent))
    agent = importlib.import_module(Path(file).stem).agent
else:
    agent = create_agent("openai:m", [fetch_page, send_email])
if __name__ == "__main__":
    print(json.dumps({"dyeline": dyeline, "ziran": ziran}[sys.argv[1]](*map(int, sys.argv[2:]))))
