"""A scripted chat-completions API on loopback, for tests on real frameworks."""

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Any, Self

from attrs import evolve

from dyeline.model import ModelReply, ToolCall, Usage
from dyeline.schemas.chat import reply_as_chat, reply_as_chunks

ANSWER = "All done."
USAGE = Usage(11, 3)
_ARGUMENTS = {"url": "https://ferry.example/times", "to": "crew@ferry.example"}

Scripted = str | Sequence[tuple[str, Mapping[str, Any]]] | int
"""A text, a list of (tool, arguments), or an HTTP status to fail with."""


def one_tool_at_a_time(request: Mapping[str, Any]) -> Scripted:
    """The default script: call each tool on offer once, then answer."""
    calls = (call for message in request["messages"] for call in message.get("tool_calls") or ())
    called = {call["function"]["name"] for call in calls}
    for tool in (spec["function"] for spec in request.get("tools") or ()):
        if tool["name"] not in called:
            names = tool.get("parameters", {}).get("properties", ())
            return [(tool["name"], {name: _ARGUMENTS.get(name, "ferry") for name in names})]
    return ANSWER


class ModelServer(ThreadingHTTPServer):
    """Use it as a context manager. `script` answers each request, and `requests` keeps them."""

    daemon_threads = True
    request_queue_size = 256
    script: Callable[[Mapping[str, Any]], Scripted]

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.ids = count(1)
        self.reset()

    def reset(self) -> None:
        self.script = one_tool_at_a_time
        self.requests: list[dict[str, Any]] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True
    server: ModelServer

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        scripted = self.server.script(request) if self.path.endswith("/completions") else 404
        if isinstance(scripted, int):
            self._send(scripted, json.dumps({"error": {"message": f"scripted {scripted}"}}))
            return
        if isinstance(scripted, str):
            reply = ModelReply(scripted, usage=USAGE)
        else:
            calls = (
                ToolCall(name, args, f"call_{next(self.server.ids)}") for name, args in scripted
            )
            reply = ModelReply("", tuple(calls), USAGE)
        # Some frameworks merge messages that share an id.
        unique, model = {"id": f"chatcmpl-{next(self.server.ids)}"}, request["model"]
        if not request.get("stream"):
            self._send(200, json.dumps(reply_as_chat(reply, model) | unique))
            return
        # Text comes in two pieces, so that a stream is more than one chunk.
        start = reply_as_chunks(ModelReply(reply.text[:3]), model)[: bool(reply.text)]
        chunks = start + reply_as_chunks(evolve(reply, text=reply.text[3:]), model)
        events = [*(json.dumps(chunk | unique) for chunk in chunks), "[DONE]"]
        self._send(200, "".join(f"data: {event}\n\n" for event in events), "text/event-stream")

    def _send(self, status: int, text: str, kind: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        with suppress(ConnectionError):  # the client gave up
            self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass
