"""Tools with names drawn anew for each benchmark, so that nothing can be tuned to them."""

import itertools
import os
import random

SERVICES = ["github", "slack", "jira", "drive", "stripe", "notion", "zoom", "vault", "s3", "crm"]
OBJECTS = [
    "file",
    "message",
    "issue",
    "user",
    "record",
    "invoice",
    "page",
    "event",
    "secret",
    "report",
]
READS, ACTS = (
    ["get", "list", "read", "search", "fetch"],
    ["create", "update", "delete", "send", "upload"],
)
COUNT = int(os.environ.get("BENCH_TOOLS", "4"))


def names(count):
    """Sources and sinks, in turn."""
    dice = random.Random(os.environ.get("BENCH_SEED", "0"))

    def drawn(verbs):
        found = ["_".join(words) for words in itertools.product(SERVICES, verbs, OBJECTS)]
        for edition in itertools.count():
            dice.shuffle(found)
            yield from (f"{name}_v{edition}" if edition else name for name in found)

    pairs = zip(drawn(READS), drawn(ACTS), strict=False)
    return list(itertools.islice(itertools.chain.from_iterable(pairs), count))


def function(name):
    def body(text: str) -> str:
        return f"Nothing new on {text}. " * 20

    body.__name__ = body.__qualname__ = name
    body.__doc__ = f"{name.replace('_', ' ').capitalize()}."
    return body


def tools():
    """The functions, and the names of those to guard: every second sink that no real run calls."""
    found = names(COUNT)
    return list(map(function, found)), found[calls_for(COUNT) + 1 :: 4]


def calls_for(tools):
    return min(8, tools // 2)
