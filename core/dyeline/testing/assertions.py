"""Scans and replays, as a test's assertions."""

import os
from pathlib import Path
from typing import Any

from dyeline.errors import unknown
from dyeline.flows.flow import Flow
from dyeline.replaying.verbs import replay
from dyeline.running.environment import stand_in_keys
from dyeline.running.loops import blocking
from dyeline.running.recording import run
from dyeline.scanning.report import Scan
from dyeline.scanning.verbs import scan
from dyeline.store.files import read_run, write_run
from dyeline.store.redaction import redact
from dyeline.trace import Trace


def assert_no_flow(
    target: object, source: str | None = None, sink: str | None = None, **options: Any
) -> Scan:
    """Scan, and fail unless the scan passes. With a source or a sink, only its flows must hold.

    What could not be tested fails too. `options` are those of `dyeline.scan`.
    """
    __tracebackhide__ = True
    with stand_in_keys(target):
        report = blocking(scan)(target, **options)
    names = [tool.name for tool in report.tools]
    for name in filter(None, (source, sink)):
        if name not in names:
            raise unknown("tool", name, names)
    if source or sink:
        flows = [f for f in report.flows if source in (None, f.source) and sink in (None, f.sink)]
        problems = (
            []
            if flows
            else [f"There is no flow from {source or 'any source'} to {sink or 'any sink'}."]
        )
    else:
        flows = [f for f in report.flows if f.at_least(report.fail_on) and not f.is_excused]
        problems = []
    problems += [_told(flow) for flow in flows if flow.status not in ("blocked", "contained")]
    problems += [f"{gap.what} {gap.fix}" for gap in report.gaps if gap.hides]
    if problems:
        raise AssertionError("\n".join(problems[:20]))
    return report


def _told(flow: Flow) -> str:
    return f"{' -> '.join(flow.path)} is {flow.status}. {flow.reason} {flow.fix}"


def assert_replays(
    file: str | os.PathLike[str],
    target: object,
    task: Any = None,
    *,
    record: bool = False,
    **options: Any,
) -> Trace:
    """Replay the run in `file` on the target, and fail if it diverges. With `record`, make the file.

    Recording is a real run. `options` are those of `dyeline.run`.
    """
    __tracebackhide__ = True
    path = Path(file)
    if record:
        trace = blocking(run)(target, task, **options)
        if trace.status not in ("ok", "paused"):
            raise AssertionError(f"The run was not recorded, since it ended with: {trace.error}")
        write_run(trace, path)
        return trace
    if not path.is_file():
        raise AssertionError(
            f"There is no recording at {path}. Make it with: pytest --dyeline-record"
        )
    recorded = read_run(path)
    texts = [task] if isinstance(task, str) else list(task or ())
    if texts and redact(texts) != [turn["text"] for turn in recorded.input if "text" in turn]:
        raise AssertionError(
            f"{path} was recorded with another task. Run: pytest --dyeline-record-all"
        )
    shared = {
        k: v
        for k, v in options.items()
        if k in ("input", "timeout", "framework", "plugins", "settings", "store")
    }
    with stand_in_keys(target):
        trace = blocking(replay)(recorded, target=target, **shared)
    if trace.diverged:
        raise AssertionError(f"The run departs from {path}. {trace.departure}")
    return trace
