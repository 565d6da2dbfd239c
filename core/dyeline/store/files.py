"""A run as a file of its own."""

import json
import os
import re
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from cattrs import transform_error

from dyeline.errors import DyelineError, explain
from dyeline.store.records import records
from dyeline.store.store import redacted
from dyeline.trace import Step, Trace
from dyeline.values import MAX_DEPTH, documents

FORMAT, VERSION = "dyeline-run", 1
_LAST_YEAR, _MAX_SECONDS = 2300, 10**10


def document_of(trace: Trace) -> dict[str, Any]:
    return {"format": FORMAT, "version": VERSION, **redacted(trace)[1]}


def readable(document: object) -> str:
    text = json.dumps(document, indent=2, ensure_ascii=False, default=str)
    # A lone surrogate becomes its JSON escape. So do the controls that a terminal would obey.
    text = re.sub("[\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda m: f"\\u{ord(m[0]):04x}", text)
    return text + "\n"


def write_run(trace: Trace, path: Path) -> None:
    write_text(path, readable(document_of(trace)))


def write_text(path: Path, text: str) -> None:
    """An earlier file is replaced only by a whole new one."""
    partial = path.parent / f".{path.name}.{os.getpid()}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(text, "utf-8", "backslashreplace", newline="")
        partial.replace(path)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise DyelineError(f"{path} cannot be written: {error.strerror}.") from error


def read_run(path: Path) -> Trace:
    values = [value for _, value in islice(records(path), 2)]
    return run_from(values[0] if len(values) == 1 else None, str(path))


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


def check_depth(value: Any, limit: int = 2 * MAX_DEPTH, _level: int = 1) -> None:
    if _level > limit:
        raise ValueError(f"it is nested more than {limit} levels deep")
    for item in value.values() if type(value) is dict else value:
        if type(item) is dict or type(item) is list:
            check_depth(item, limit, _level + 1)


def _check(trace: Trace) -> None:
    if not re.fullmatch(r"[\w.-]{1,200}", trace.id):
        raise ValueError("it has no usable id")
    if trace.started and not 1970 <= datetime.fromisoformat(trace.started).year < _LAST_YEAR:
        raise ValueError(f"it cannot have started at {trace.started}")
    if not all(type(turn.get("text", "")) is str for turn in trace.input):
        raise ValueError("the text of its input is not text")
    times = [trace.seconds, *(t or 0 for step in trace.steps for t in (step.started, step.seconds))]
    if not all(0 <= time < _MAX_SECONDS for time in times):
        raise ValueError("one of its times is out of range")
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
        case {"messages": [*ranges], "tools": [*tools]}, None | {
            "text": str(),
            "calls": [*_],
        } as reply:
            return (
                all(type(a) is type(b) is int and 0 <= a < b <= messages for a, b in ranges)
                and all(type(name) is str for name in tools)
                and all(map(_is_call, reply["calls"] if reply else ()))
            )
    return False


def _is_call(call: Any) -> bool:
    match call:
        case {"name": str(), "args": dict(), "id": str()}:
            return True
    return False
