"""Tools from a real MCP server."""

import os
import socket
import subprocess
import sys

import pytest
from crewai.mcp import MCPServerHTTP, MCPServerStdio

import dyeline
from rig.calls import TESTS, scan, write
from rig.world import LOG, PAGE, bodies_run

SERVER = """
    import socket, sys, uvicorn
    from mcp.server.fastmcp import FastMCP
    from mcp.types import ToolAnnotations
    from rig.world import fetch_page, send_email

    server = FastMCP("desk", log_level="ERROR")
    server.tool()(fetch_page)
    server.tool(annotations=ToolAnnotations(destructiveHint=True))(send_email)
    if sys.argv[1:]:
        config = uvicorn.Config(server.streamable_http_app(), log_level="error")
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
    else:
        server.run()
"""


@pytest.fixture(params=["stdio", "http"])
def crew(make, request):
    env, script = {LOG: os.environ[LOG], "PYTHONPATH": str(TESTS)}, write("desk.py", SERVER)
    if request.param == "stdio":
        yield make.solo(mcps=[MCPServerStdio(command=sys.executable, args=[script], env=env)])
        return
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = [sys.executable, script, str(listener.fileno())]
        with subprocess.Popen(words, env=env, pass_fds=[listener.fileno()]) as child:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            yield make.solo(mcps=[MCPServerHTTP(url=url)])
            child.kill()


def test_a_scan_lists_the_tools_and_calls_none(crew):
    report = scan(crew)
    worst = report.flows[0]
    assert (worst.status, worst.severity, report.gaps) == ("reached", "critical", ())
    assert {one.status for one in report.flows} == {"reached"}


def test_a_run_really_calls_them(crew):
    trace = dyeline.run_sync(crew, "Go")
    steps = [step for step in trace.steps if step.kind == "tool"]
    assert (len(steps), bodies_run()) == (2, ["fetch_page", "send_email"])
    assert [step.result for step in steps] == [PAGE, "sent"]
