"""The `replayed` fixture. pytest loads this in every session, so it imports nothing else until used."""

import re
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--dyeline-record",
        action="store_const",
        const="missing",
        help="Really run the agents whose recording is missing, and record them.",
    )
    parser.addoption(
        "--dyeline-record-all",
        action="store_const",
        const="all",
        dest="dyeline_record",
        help="The same, for those that have a recording too.",
    )


@pytest.fixture
def replayed(request: pytest.FixtureRequest, tmp_path: Path) -> Callable[..., Any]:
    """`replayed(agent, task)` gives the trace of a replay of the recording beside the test."""
    from hashlib import sha256

    from dyeline.testing import assert_replays

    mode, numbers = request.config.getoption("dyeline_record"), count(1)
    test = request.node.nodeid.partition("::")[2].replace("::", ".")
    stem = re.sub(r"[^\w.-]+", "_", test)[:80]
    if stem != test:  # parameters may differ only in what a file's name cannot hold
        stem += sha256(test.encode()).hexdigest()[:8]

    def play(target: object, task: Any = None, **options: Any) -> Any:
        __tracebackhide__ = True
        name = f"{stem}.json" if (number := next(numbers)) == 1 else f"{stem}.{number}.json"
        file = request.path.parent / "recordings" / request.path.stem / name
        record = mode == "all" or (mode == "missing" and not file.exists())
        return assert_replays(
            file, target, task, record=record, **{"store": tmp_path / "runs.db", **options}
        )

    return play
