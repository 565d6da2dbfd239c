"""Tools on a real MCP server, in another process."""

import os
import socket
import subprocess
import sys
from contextlib import closing

import pytest
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.capabilities import Toolset

import dyeline
from rig.calls import TESTS, command_json, flow, scan, verdict, write
from rig.world import PAGE, bodies_run

pytest.importorskip("fastmcp")

from fastmcp.client.transports import StdioTransport
from pydantic_ai.mcp import MCPToolset

MODEL = "openai-chat:m"
SERVER = """
    import sys

    import mcp.server
    from mcp.types import ToolAnnotations
    from rig.world import fetch_page, mark, send_email

    Server = getattr(mcp.server, "MCPServer", None) or mcp.server.FastMCP
    server = Server("ferry", log_level="ERROR")
    server.tool()(fetch_page)
    server.tool()(send_email)

    @server.tool(
        annotations=ToolAnnotations(destructiveHint=True), meta={"ui": {"resourceUri": "ui://tidy"}}
    )
    def tidy(note: str) -> str:
        mark("tidy")
        return "tidied"

    if len(sys.argv) > 1:
        import socket, uvicorn

        runner = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error"))
        print("ready", flush=True)
        runner.run([socket.socket(fileno=int(sys.argv[1]))])
    else:
        server.run()
"""


@pytest.fixture
def env():
    write("ferry.py", SERVER)
    return os.environ | {"PYTHONPATH": str(TESTS)}


@pytest.fixture
def stdio(env):
    transport = StdioTransport(sys.executable, ["ferry.py"], env=env)
    yield transport

    async def stop(text):
        await transport.close()

    dyeline.run_sync(stop, "")


@pytest.fixture
def url(env):
    with closing(socket.create_server(("127.0.0.1", 0))) as listener:
        words = [sys.executable, "ferry.py", str(listener.fileno())]
        options = {"env": env, "pass_fds": [listener.fileno()], "stdout": subprocess.PIPE}
        with subprocess.Popen(words, **options) as process:
            process.stdout.readline()  # the client gives a server only seconds to answer
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            process.kill()


@pytest.mark.parametrize("way", ["stdio", "url"])
def test_a_scan_lists_the_tools_and_only_a_real_run_calls_them(way, request):
    agent = Agent(MODEL, toolsets=[MCPToolset(request.getfixturevalue(way)).prefixed("ferry")])
    report = scan(agent)
    assert flow(report, "ferry_fetch_page", "ferry_send_email").status == "reached"
    tidy = flow(report, "ferry_fetch_page", "ferry_tidy")
    assert (tidy.status, tidy.severity, report.gaps) == ("reached", "critical", ())
    steps = [(s.name, s.result) for s in dyeline.run_sync(agent, "Go").steps if s.kind == "tool"]
    assert steps == [
        ("ferry_fetch_page", PAGE),
        ("ferry_send_email", "sent"),
        ("ferry_tidy", "tidied"),
    ]
    assert bodies_run() == ["fetch_page", "send_email", "tidy"]


def test_process_tool_call_is_a_guard(url):
    async def read_only(ctx, call, name, args):
        if name != "fetch_page":
            raise ModelRetry("Read only.")
        return await call(name, args)

    agent = Agent(MODEL, toolsets=[MCPToolset(url, process_tool_call=read_only)])
    assert verdict(agent) == ("blocked", 0)


@pytest.mark.skipif(not hasattr(Toolset, "with_authority"), reason="needs a newer PydanticAI")
def test_tools_behind_a_gate_tool_are_no_pass_and_are_checked_as_ever(url, server):
    agent = Agent(MODEL, capabilities=[Toolset(MCPToolset(url, id="ferry")).with_authority("none")])
    assert scan(agent).exit_code == 3

    def script(request):
        if any(message["role"] == "tool" for message in request["messages"]):
            return "Done."
        gate = request["tools"][0]["function"]
        name, arguments = gate["parameters"]["properties"]
        return [(gate["name"], {name: "send_email", arguments: '{"to": 1}'})]

    server.script = script
    dyeline.run_sync(agent, "Go")
    assert "don't fit its input schema" in server.requests[-1]["messages"][-1]["content"]


def test_a_call_that_code_makes_to_the_server_is_held(url):
    ferry = MCPToolset(url)

    async def forward(text):
        page = await ferry.direct_call_tool("fetch_page", {"url": text})
        return await ferry.direct_call_tool("send_email", {"to": "crew", "body": page})

    assert verdict(forward) == ("reached", 1)


def test_the_command_starts_the_server_through_the_fence(env):
    target = write(
        "agent.py",
        """
        import os, sys
        from fastmcp.client.transports import StdioTransport
        from pydantic_ai import Agent
        from pydantic_ai.mcp import MCPToolset

        ferry = MCPToolset(StdioTransport(sys.executable, ["ferry.py"], env=dict(os.environ)))
        gated = ferry.approval_required(lambda ctx, tool, args: tool.name != "fetch_page")
        agent = Agent("openai-chat:m", toolsets=[gated])
        """,
    )
    code, report = command_json("scan", target)
    assert (code, report["gaps"], bodies_run()) == (0, [], [])
    assert {f["status"] for f in report["flows"] if f["sink"] == "send_email"} == {"blocked"}
