"""What an agent's tools returned in its stored runs."""

import json
from collections.abc import Iterable
from typing import Self

from dyeline.model import ToolCall
from dyeline.store.redaction import redact
from dyeline.store.store import REAL, Query, Store
from dyeline.trace import Step, Trace

MAX_RUNS = 200
"""Only this many of the newest runs are looked at."""


class History:
    def __init__(self, newest_first: Iterable[Trace] = ()) -> None:
        self._by_call: dict[tuple[str, str], Step] = {}
        self._by_name: dict[str, Step] = {}
        for trace in newest_first:
            for step in reversed(trace.steps):
                if step.kind == "tool" and step.live and has_result(step):
                    self._by_call.setdefault(_key(step.name, step.args), step)
                    if "$unserialisable" not in str(step.result):
                        self._by_name.setdefault(step.name, step)

    @classmethod
    def of(cls, address: str, store: Store) -> Self:
        runs = store.runs(Query(REAL, targets=[address], limit=MAX_RUNS)) if address else ()
        return cls(filter(None, (store.get(run.id) for run in runs)))

    def exactly(self, call: ToolCall) -> Step | None:
        return self._by_call.get(_key(call.name, redact(dict(call.args))))

    def like(self, call: ToolCall) -> Step | None:
        """The same call if there is one, or else the tool's latest."""
        return (call.name in self._by_name and self.exactly(call)) or self._by_name.get(call.name)


def has_result(step: Step) -> bool:
    return step.seconds is not None and step.error is None and not is_signal(step)


def is_signal(step: Step) -> bool:
    """The body left by one of its framework's own exceptions, as when it pauses the run."""
    return isinstance(step.result, dict) and "$signal" in step.result


def _key(name: str, args: object) -> tuple[str, str]:
    return name, json.dumps(args, sort_keys=True)
