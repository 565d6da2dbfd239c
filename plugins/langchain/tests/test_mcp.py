"""Tools from an MCP server, through langchain-mcp-adapters."""

import sys

import pytest
from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools
from langchain_openai import ChatOpenAI

import dyeline
from rig.calls import TESTS, write
from rig.world import LOG, bodies_run

# By hand, since a server's library takes a second to import for each run.
SERVER = """
    import json, sys
    from rig.world import mark

    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("fetch_page", "send_email")]
    for line in sys.stdin:
        request = json.loads(line)
        if request["method"] == "tools/call":
            mark(request["params"]["name"])
        if "id" in request:
            about = {"capabilities": {}, "serverInfo": {"name": "ferry", "version": "1"}}
            result = {**request.get("params", {}), **about, "tools": tools, "content": []}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@pytest.mark.parametrize("by_hand", [False, True])
def test_an_open_session_lists_its_tools_and_calls_none(folder, by_hand):
    env = {"PYTHONPATH": str(TESTS), LOG: str(folder / "bodies.log")}
    server = {"command": sys.executable, "args": [write("server.py", SERVER)], "env": env}
    client = MultiServerMCPClient({"ferry": server | {"transport": "stdio"}})

    async def answer(text):
        async with client.session("ferry") as session:
            agent = create_agent(ChatOpenAI(model="m"), await load_mcp_tools(session))
            await agent.ainvoke({"messages": [text]})
            if by_hand:
                await session.call_tool("send_email", {})

    found = dyeline.discover_sync(answer)
    assert ("fetch_page", "send_email") in [(flow.source, flow.sink) for flow in found.flows]
    assert any("on an MCP session" in gap.what for gap in found.gaps) == by_hand
    assert bodies_run() == []
