"""Fills a store and times reading it: `stores.py PATH RUNS`. Prints an id, and the seconds of each.

One run in a hundred is real, and the newest half are all a scan's trials.
"""

import json
import secrets
import sys
import timeit

import dyeline
from dyeline.store.store import Store, redacted
from rig.loop import agent

path, count = sys.argv[1], int(sys.argv[2])
run = dyeline.run_sync(agent, "When?", store=path)
for _ in range(20):
    run = dyeline.run_sync(agent, "When?", store=path)
origins = ("run" if n % 50 == 0 and n < count / 2 else "scan" for n in range(count - 21))
_, document = redacted(run)
Store(path).add(document | {"id": secrets.token_hex(6), "origin": origin} for origin in origins)
verbs = {
    "runs": lambda: dyeline.runs_sync(store=path),
    "show": lambda: dyeline.show_sync(run.id[:9], store=path),
    "show last": lambda: dyeline.show_sync(store=path),
}
seconds = {name: min(timeit.repeat(verb, number=20)) / 20 for name, verb in verbs.items()}
print(json.dumps([run.id, seconds]))
