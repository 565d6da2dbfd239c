"""A run's row in the store, made from its document."""

import json
from collections.abc import Callable
from typing import Any

from attrs import fields_dict, frozen

from dyeline.model import Usage
from dyeline.store.packing import pack
from dyeline.trace import Origin, Status, Trace

Document = dict[str, Any]
"""One of dyeline's values in JSON's types. A run's has every field, and a step's may lack defaults."""

encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=str).encode


@frozen
class RunSummary:
    id: str
    target: str
    origin: Origin
    status: Status
    task: str
    started: str
    seconds: float
    steps: int
    usage: Usage
    commit: str
    diverged: bool
    tags: tuple[str, ...] = ()
    external_id: str = ""
    deadline: str = ""


_COPIED = [name for name in fields_dict(RunSummary) if name in fields_dict(Trace)]


def row(run: Document, encode: Callable[[Any], str] = encode) -> tuple[str, ...]:
    """Its id, origin, target, summary and trace. Tags have a table of their own."""
    kept = run | {"messages": pack(run["messages"]), "tags": []}
    return run["id"], run["origin"], storable(run["target"]), encode(_summary(kept)), encode(kept)


def storable(text: str) -> str:
    """SQLite takes no lone surrogate, which a command line can hold."""
    return text.encode(errors="backslashreplace").decode()


def _summary(run: Document) -> Document:
    sent = received = 0
    for step in run["steps"]:
        if usage := step.get("usage"):
            sent, received = sent + usage["input_tokens"], received + usage["output_tokens"]
    return {name: run[name] for name in _COPIED} | {
        "task": str(run["input"][0].get("text", ""))[:200] if run["input"] else "",
        "steps": len(run["steps"]),
        "usage": {"input_tokens": sent, "output_tokens": received},
    }
