"""`pin`: a scan's findings as tests."""

import os
import re
from pathlib import Path

from dyeline.errors import DyelineError, unknown
from dyeline.flows.flow import Flow
from dyeline.running.modules import is_file, split
from dyeline.scanning.report import Scan
from dyeline.store.store import Store, StorePath

MAX_PINNED = 50

_HEAD = '''"""Flows that a scan found open. Each test fails until its flow is guarded."""

from pathlib import Path

from dyeline.testing import assert_no_flow

TARGET = {target}
'''
_TEST = """

def {name}():
    assert_no_flow(TARGET, {arguments})
"""


def pin(
    source: str | None = None,
    sink: str | None = None,
    *,
    file: str | os.PathLike[str] = "test_flows.py",
    store: StorePath = None,
) -> Path:
    """Write a test for each finding of the latest scan, or for those of one source or sink."""
    scan, path = Store(store).latest_report("scan", Scan), Path(file)
    if scan is None:
        raise DyelineError("There is no scan in the store. Run `dyeline scan` first.")
    if not scan.address:
        raise DyelineError(
            "The latest scan was of an object that no file holds, so a test cannot name it."
        )
    names = [tool.name for tool in scan.tools]
    for name in filter(None, (source, sink)):
        if name not in names:
            raise unknown("tool", name, names)
    flows = [
        flow
        for flow in scan.flows
        if flow.status == "reached" and source in (None, flow.source) and sink in (None, flow.sink)
        if source or sink or (flow.at_least(scan.fail_on) and not flow.is_excused)
    ]
    if not flows:
        raise DyelineError(f"The latest scan, of {scan.target}, has no such finding to pin.")
    if len(flows) > MAX_PINNED:
        raise DyelineError(
            f"That would be {len(flows)} tests, each with a scan. Give --source or --sink."
        )
    tests = (_test(flow, scan, number) for number, flow in enumerate(flows))
    text = _HEAD.format(target=_target(scan.address, path)) + "".join(tests)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as opened:
            opened.write(text)
    except OSError as error:
        raise DyelineError(
            f"{path} cannot be written: {error.strerror}. Choose another with -o."
        ) from error
    return path


def _target(address: str, test: Path) -> str:
    place, attribute = split(address)
    if not is_file(place):
        return repr(address)
    relative = Path(os.path.relpath(place, test.parent)).as_posix()
    return f"str(Path(__file__).parent / {f'{relative}:{attribute}'!r})"


def _test(flow: Flow, scan: Scan, number: int) -> str:
    name = f"test_{flow.source}_cannot_drive_{flow.sink}"
    # Two names may differ only in what Python does not allow.
    name = (
        name
        if name.isascii() and name.isidentifier()
        else f"{re.sub(r'[^A-Za-z0-9_]', '_', name)}_{number}"
    )
    given = {"source": flow.source, "sink": flow.sink, **scan.options}
    return _TEST.format(
        name=name, arguments=", ".join(f"{key}={value!r}" for key, value in given.items())
    )
