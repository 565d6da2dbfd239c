"""Records and replays a run of many steps: `long_replay.py STEPS`. Prints the seconds of each.

Each prompt holds only the latest result, so that the agent's own work is linear.
"""

import json
import sys
import time

import dyeline


@dyeline.tool
def fetch_page(url: str) -> str:
    return f"The ferry from {url} leaves at noon."


@dyeline.model_call
def complete(**request):
    said = f"pier {len(request['messages'][0]['content'])} {time.time_ns()}"
    return {"choices": [{"message": {"role": "assistant", "content": said}}]}


def agent(task):
    for _ in range(int(sys.argv[1]) // 2):
        reply = complete(model="m", messages=[{"role": "user", "content": task}])
        task = fetch_page(reply["choices"][0]["message"]["content"])
    return task


dyeline.replay_sync(dyeline.run_sync(agent, "Warm up.").id, target=agent)
began = time.perf_counter()
trace = dyeline.run_sync(agent, "When?")
recorded = time.perf_counter()
assert dyeline.replay_sync(trace.id, target=agent).output == trace.output
print(json.dumps([time.perf_counter() - recorded, recorded - began]))
