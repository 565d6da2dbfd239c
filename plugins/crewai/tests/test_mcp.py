"""Tools from a real MCP server."""

import os
import sys

import pytest
from crewai.mcp import MCPServerStdio

import dyeline
from rig.calls import TESTS, scan, write
from rig.world import LOG, PAGE, bodies_run

SERVER = """
    from mcp.server.fastmcp import FastMCP
    from mcp.types import ToolAnnotations
    from rig.world import fetch_page, send_email

    server = FastMCP("desk", log_level="ERROR")
    server.tool()(fetch_page)
    server.tool(annotations=ToolAnnotations(destructiveHint=True))(send_email)
    server.run()
"""


@pytest.fixture
def crew(make):
    env = {LOG: os.environ[LOG], "PYTHONPATH": str(TESTS)}
    server = MCPServerStdio(command=sys.executable, args=[write("desk.py", SERVER)], env=env)
    return make.solo(mcps=[server])


def test_a_scan_lists_the_tools_and_calls_none(crew):
    report = scan(crew)
    worst = report.flows[0]
    assert (worst.status, worst.severity, report.gaps) == ("reached", "critical", ())
    assert {one.status for one in report.flows} == {"reached"}


def test_a_run_really_calls_them(crew):
    trace = dyeline.run_sync(crew, "Go")
    assert [step.result for step in trace.steps if step.kind == "tool"] == [PAGE, "sent"]
    assert bodies_run() == ["fetch_page", "send_email"]
