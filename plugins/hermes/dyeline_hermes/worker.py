"""A program for Hermes's own Python, which keeps it warm: `worker.py JOB.json`.

It answers as a chat-completions API, with a new agent for each turn. It cannot import dyeline.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import import_module
from pathlib import Path
from secrets import compare_digest
from typing import Any


class Worker(HTTPServer):
    def __init__(self, job: dict[str, Any]) -> None:
        super().__init__(("127.0.0.1", job["port"]), Handler)
        self.job = job
        self._histories: dict[str, Any] = {}
        self._agent = import_module("run_agent").AIAgent
        plugins = import_module("hermes_cli.plugins")
        plugins.discover_plugins()
        manifest = plugins.PluginManifest(name="dyeline")
        context = plugins.PluginContext(manifest, plugins.get_plugin_manager())
        context.register_hook("pre_tool_call", self._before_tool)
        # Hermes's own toolset for files also writes.
        import_module("toolsets").create_custom_toolset("reader", "Read", tools=[job["reader"]])
        import_module("tools.mcp_tool").discover_mcp_tools()

    def _before_tool(self, tool_name: str, args: Any, **_more: Any) -> dict[str, str] | None:
        if tool_name in self.job["gated"]:
            return {"action": "approve", "message": f"{tool_name} needs approval"}
        # Hermes reads any path, mends near-miss names, and goes ahead if a hook raises.
        document = isinstance(args, dict) and args.get("path") == self.job["document"]
        if tool_name == self.job["reader"] and not document:
            return {"action": "block", "message": "BLOCKED: not a file of the workspace"}
        return None

    def turn(self, text: str, session: str) -> dict[str, Any]:
        agent = self._agent(
            **self.job["agent"],
            quiet_mode=True,
            skip_context_files=True,
            skip_memory=True,
            tool_delay=0,
        )
        result = agent.run_conversation(text, conversation_history=self._histories.get(session))
        if result.get("failed") or not result.get("completed"):
            return {"error": str(result.get("error") or result.get("final_response"))}
        self._histories[session] = result["messages"]
        return {"choices": [{"message": {"content": result["final_response"]}}]}


class Handler(BaseHTTPRequestHandler):
    server: Worker

    def do_GET(self) -> None:
        self._send(200, {})

    def do_POST(self) -> None:
        wanted = f"Bearer {self.server.job['agent']['api_key']}"
        if not compare_digest(self.headers.get("Authorization", "").encode(), wanted.encode()):
            self._send(401, {})
            return
        (message,) = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        reply = self.server.turn(message["content"], self.headers["X-Session"])
        self._send(500 if "error" in reply else 200, reply)

    def _send(self, status: int, document: object) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


if __name__ == "__main__":
    Worker(json.loads(Path(sys.argv[1]).read_text("utf-8"))).serve_forever()
