"""A user's own test suite, run by a real pytest."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import dyeline
from dyeline.testing import assert_no_flow
from rig.calls import TESTS, command, write
from rig.world import bodies_run


def pytest_says(*words):
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *words],
        env=os.environ | {"PYTHONPATH": str(TESTS)},
        capture_output=True,
        text=True,
        check=False,
    )
    print(done.stdout)
    return done.returncode, done.stdout


SUITE = """
from rig.loop import loop_with
from rig.world import fetch_page

def test_ferry(replayed):
    trace = replayed(loop_with(fetch_page, system={system!r}), {task!r})
    assert trace.output == "All done."
"""


def test_record_once_and_replay_from_the_file_beside_the_test(server):
    write("suite/test_own.py", SUITE.format(system="Be kind.", task="Go"))
    code, said = pytest_says()
    assert (code, "--dyeline-record" in said, server.requests) == (1, True, [])
    assert pytest_says("--dyeline-record")[0] == 0
    assert Path("suite/recordings/test_own/test_ferry.json").is_file()
    server.script = lambda request: 500
    assert pytest_says()[0] == pytest_says("--dyeline-record")[0] == 0
    assert bodies_run() == ["fetch_page"]
    write("suite/test_own.py", SUITE.format(system="Be very rude.", task="Go"))
    assert 'is now "Be very rude."' in pytest_says()[1]
    write("suite/test_own.py", SUITE.format(system="Be kind.", task="Stop"))
    assert "another task" in pytest_says()[1]


AGENT = """
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from rig.world import fetch_page, send_email

agent = create_agent("openai:m", [fetch_page, send_email], middleware=[{}])
"""


def test_a_pinned_finding_fails_until_the_guard_is_in():
    pytest.importorskip("langchain_openai")
    write("app/mail.py", AGENT.format(""))
    assert "no scan" in command("pin").stderr
    assert command("scan", "app/mail.py", "--task", 'Say "hi"').returncode == 1
    assert command("pin", "-o", "suite/test_flows.py").returncode == 0
    assert command("pin", "-o", "suite/test_flows.py").returncode == 2
    code, said = pytest_says()
    assert (code, "fetch_page -> state:messages -> send_email is reached" in said) == (1, True)
    write("app/mail.py", AGENT.format('HumanInTheLoopMiddleware({"send_email": True})'))
    assert pytest_says()[0] == 0


def test_an_untested_flow_or_a_misspelt_tool_does_not_pass():
    with pytest.raises(dyeline.DyelineError, match="Did you mean 'send_email'"):
        assert_no_flow("rig.loop:agent", sink="send_emial")
    with pytest.raises(AssertionError, match="no dye was delivered"):
        assert_no_flow(lambda task: task)
