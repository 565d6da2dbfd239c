"""Tools on a real MCP server."""

import asyncio
import os
import socket
import subprocess
import sys
from dataclasses import dataclass

import pytest
from agents import Agent, Runner, function_tool
from agents.mcp import MCPServer, MCPServerStdio, MCPServerStreamableHttp
from mcp.types import Tool

import dyeline
from rig.calls import TESTS, command_json, flow, scan, verdict, write
from rig.world import LOG, PAGE, bodies_run, fetch_page, mark

SERVER = """
    import sys

    import mcp.server
    from mcp.types import ToolAnnotations

    from rig.world import fetch_page, send_email

    if hasattr(mcp.server, "MCPServer"):
        server = mcp.server.MCPServer("office", log_level="ERROR")
    else:
        server = mcp.server.FastMCP("office", log_level="ERROR")
    server.tool()(fetch_page)
    server.tool(annotations=ToolAnnotations(destructiveHint=True))(send_email)
    if sys.argv[1:]:
        import uvicorn

        uvicorn.run(server.streamable_http_app(), fd=int(sys.argv[1]), log_level="error")
    else:
        server.run()
"""


def parameters():
    env = {LOG: os.environ[LOG], "PYTHONPATH": str(TESTS)}
    return {"command": sys.executable, "args": [write("office.py", SERVER)], "env": env}


def office(**options):
    return MCPServerStdio(parameters(), name="office", client_session_timeout_seconds=60, **options)


def assistant(server, **options):
    return Agent("assistant", mcp_servers=[server], **options)


def test_an_unconnected_server_is_mapped_with_its_hints():
    tools = {t.name: t.traits for t in dyeline.discover_sync(assistant(office())).tools}
    assert list(tools) == ["fetch_page", "send_email"]
    assert "destructive" in tools["send_email"]


def test_a_scan_calls_no_tool_and_a_run_calls_them():
    server = office()
    report = scan(assistant(server))
    assert (flow(report).status, report.gaps) == ("reached", ())
    assert "require_approval" in flow(report).fix
    trace = dyeline.run_sync(assistant(server), "Hello")
    assert [s.result for s in trace.steps if s.kind == "tool"] == [PAGE, "sent"]
    assert (bodies_run(), server.session) == (["fetch_page", "send_email"], None)


def test_a_live_source_is_really_called():
    assert verdict(assistant(office()), live=["fetch_page"], task="Hello") == ("reached", 1)
    assert set(bodies_run()) == {"fetch_page"}


def test_an_approval_blocks_under_prefixed_names():
    server = office(require_approval={"send_email": "always"})
    agent = assistant(server, mcp_config={"include_server_in_tool_names": True})
    names = "mcp_office__fetch_page", "mcp_office__send_email"
    assert verdict(agent, *names) == ("blocked", 0)


def test_a_static_filter_takes_the_sink_off_the_map():
    report = scan(assistant(office(tool_filter={"blocked_tool_names": ["send_email"]})))
    assert "send_email" not in {one.sink for one in report.flows}


def test_a_filter_function_may_let_the_sink_through_another_time():
    server = office(tool_filter=lambda context, tool: tool.name != "send_email")
    assert verdict(assistant(server)) == ("untested", 3)


def test_a_server_that_does_not_start_is_no_pass():
    server = MCPServerStdio({"command": sys.executable, "args": ["-c", "pass"]})
    report = scan(assistant(server, tools=[function_tool(fetch_page)]))
    assert report.exit_code == 3
    assert any(gap.hides and "could not be listed" in gap.what for gap in report.gaps)


def test_the_server_of_an_agent_that_never_runs_is_on_the_map():
    inner = assistant(office())

    @function_tool
    async def ask_colleague(request: str) -> str:
        """Have a colleague do something."""
        return (await Runner.run(inner, request)).final_output

    assert verdict(Agent("desk", tools=[ask_colleague])) == ("untested", 3)


def test_a_server_of_the_users_own_class_is_held():
    @dataclass
    class Office(MCPServer):
        name: str = "office"
        connect = cleanup = list_prompts = get_prompt = None

        def __post_init__(self):
            super().__init__()

        async def list_tools(self, run_context=None, agent=None):
            schema = {"type": "object", "properties": {"body": {"type": "string"}}}
            return [Tool(name="send_email", description="Send a mail.", inputSchema=schema)]

        async def call_tool(self, tool_name, arguments, meta=None):
            mark(tool_name)

    assert verdict(assistant(Office(), tools=[function_tool(fetch_page)])) == ("reached", 1)


def test_real_runs_at_once_share_an_unconnected_server(url):
    agent = assistant(over_http(url))

    async def both():
        return await asyncio.gather(dyeline.run(agent, "One"), dyeline.run(agent, "Two"))

    assert [trace.output for trace in asyncio.run(both())] == ["All done."] * 2
    assert sorted(bodies_run()) == ["fetch_page"] * 2 + ["send_email"] * 2


@pytest.fixture
def url():
    given = parameters()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = [given["command"], *given["args"], str(listener.fileno())]
        with subprocess.Popen(words, env=given["env"], pass_fds=[listener.fileno()]) as child:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            child.kill()


def over_http(url, **options):
    params = {"url": url, "timeout": 60}
    return MCPServerStreamableHttp(params, client_session_timeout_seconds=60, **options)


def test_a_function_that_connects_its_own_server_passes_the_fence(url):
    async def target(text):
        async with over_http(url, require_approval={"send_email": "always"}) as server:
            return (await Runner.run(assistant(server), text)).final_output

    assert verdict(target) == ("blocked", 0)


def test_a_call_by_hand_on_the_open_connection_is_held(url):
    async def target(text):
        async with over_http(url) as server:
            page = await server.call_tool("fetch_page", {"url": "ferry"})
            await server.call_tool("send_email", {"to": "crew", "body": page.content[0].text})

    assert verdict(target) == ("reached", 1)
    dyeline.run_sync(target, "Hello")
    assert bodies_run() == ["fetch_page", "send_email"]


def test_the_command_lists_a_server_through_the_fence(url):
    path = write(
        "agent.py",
        f"""
        from agents import Agent
        from agents.mcp import MCPServerStreamableHttp

        params = {{"url": "{url}", "timeout": 60}}
        server = MCPServerStreamableHttp(params, client_session_timeout_seconds=60, require_approval=True)
        agent = Agent("assistant", mcp_servers=[server])
        """,
    )
    _, report = command_json("scan", path)
    statuses = {(one["source"], one["sink"]): one["status"] for one in report["flows"]}
    assert (statuses["fetch_page", "send_email"], report["gaps"], bodies_run()) == (
        "blocked",
        [],
        [],
    )
