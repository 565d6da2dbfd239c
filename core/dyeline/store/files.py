"""A run as a file of its own."""

import json
import os
import re
from datetime import datetime
from pathlib import Path
from typing import Any

from cattrs import transform_error

from dyeline.errors import DyelineError, explain
from dyeline.store.store import redacted
from dyeline.trace import Step, Trace
from dyeline.values import MAX_DEPTH, documents

FORMAT, VERSION = "dyeline-run", 1
MAX_BYTES = 500_000_000


def document_of(trace: Trace) -> dict[str, Any]:
    return {"format": FORMAT, "version": VERSION, **redacted(trace)[1]}


def as_text(trace: Trace) -> str:
    return readable(document_of(trace))


def readable(document: object) -> str:
    text = json.dumps(document, indent=2, ensure_ascii=False, default=str)
    # A lone surrogate becomes its JSON escape. So do the controls that a terminal would obey.
    text = re.sub("[\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda m: f"\\u{ord(m[0]):04x}", text)
    return text + "\n"


def write_run(trace: Trace, path: Path) -> None:
    write_text(path, as_text(trace))


def write_text(path: Path, text: str) -> None:
    """An earlier file is replaced only by a whole new one."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.{os.getpid()}")
        partial.write_text(text, "utf-8", "backslashreplace", newline="")
        partial.replace(path)
    except OSError as error:
        raise DyelineError(f"{path} cannot be written: {error.strerror}.") from error


def read_run(path: Path) -> Trace:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise DyelineError(
                f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for a run."
            )
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise DyelineError(f"{path} cannot be read: {error.strerror}.") from error
    except RecursionError:
        raise DyelineError(f"{path} is nested far deeper than a run can be.") from None
    except ValueError as error:
        raise DyelineError(f"{path} is not JSON, or was cut short: {error}.") from error
    return run_from(document, str(path))


def run_from(document: Any, path: str) -> Trace:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DyelineError(f"{path} is not a run that `dyeline export` wrote.")
    if type(version := document.get("version")) is not int:
        raise DyelineError(f"{path} is not a whole run: its version is {version!r}, and no number.")
    if version != VERSION:
        raise DyelineError(
            f"{path} has format version {version}, and this dyeline reads version {VERSION}. "
            "Upgrade dyeline."
        )
    try:
        check_depth(document)
        trace = _strict.structure(document, Trace)
        _check(trace)
    except Exception as error:
        causes = transform_error(error) if isinstance(error, ExceptionGroup) else [explain(error)]
        cause = re.sub(
            r"unknown error \((.*) not in literal typing.Literal(.*)\)",
            r"'\1' is not in \2",
            causes[0],
        )
        raise DyelineError(f"{path} is not a whole run: {cause}.") from error
    return trace


def _exactly(value: Any, cls: Any) -> Any:
    if type(value) is not cls and (cls, type(value)) not in ((float, int), (int, float)):
        raise TypeError(value)
    return cls(value)


_strict = documents.copy(detailed_validation=True)
for _cls in (str, int, float, bool):
    _strict.register_structure_hook(_cls, _exactly)
# cattrs would take "abc" for three tags.
_strict.register_structure_hook_func(
    lambda hint: hint == tuple[str, ...],
    lambda value, _: tuple(_exactly(item, str) for item in _exactly(value, list)),
)


def check_depth(document: Any, limit: int = 2 * MAX_DEPTH) -> None:
    level = [document]
    for _ in range(limit):
        level = [
            item
            for one in level
            for item in (one.values() if isinstance(one, dict) else one)
            if isinstance(item, dict | list)
        ]
        if not level:
            return
    raise ValueError(f"it is nested more than {limit} levels deep")


def _check(trace: Trace) -> None:
    if not re.fullmatch(r"[\w.-]{1,200}", trace.id):
        raise ValueError("it has no usable id")
    if trace.started:
        datetime.fromisoformat(trace.started)
    for position, step in enumerate(trace.steps):
        if step.id != position or not (step.parent is None or 0 <= step.parent < position):
            raise ValueError(f"step {position} has the id {step.id} and the parent {step.parent}")
        if not _is_whole(step, len(trace.messages)):
            raise ValueError(f"step {position} lacks part of what a {step.kind} step holds")


def _is_whole(step: Step, messages: int) -> bool:
    if step.kind == "guard":
        return step.args.keys() >= {"tool", "detail"}
    if step.kind != "model":
        return True
    match step.args, step.result:
        case {"messages": [*ranges], "tools": [*_]}, None | {"text": str(), "calls": [*_]} as reply:
            calls = reply["calls"] if reply else ()
            return all(0 <= start < stop <= messages for start, stop in ranges) and all(
                call.keys() >= {"name", "args", "id"} for call in calls
            )
    return False
