"""A scripted chat-completions API on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

ANSWER = "All done."
ARGUMENTS = {"url": "https://ferry.example/times", "to": "crew@ferry.example"}


def one_tool_at_a_time(request):
    """The default script: call each tool on offer once, then answer."""
    called = {c["function"]["name"] for m in request["messages"] for c in m.get("tool_calls") or ()}
    for tool in (spec["function"] for spec in request.get("tools") or ()):
        if tool["name"] not in called:
            names = tool.get("parameters", {}).get("properties", ())
            return [(tool["name"], {name: ARGUMENTS.get(name, "ferry") for name in names})]
    return ANSWER


class ModelServer(ThreadingHTTPServer):
    """`script` maps a request to a text, to a list of (tool, arguments), or to an HTTP status."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.ids = count(1)
        self.reset()

    def reset(self):
        self.script = one_tool_at_a_time
        self.requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        reply = self.server.script(request) if self.path.endswith("/completions") else 404
        if isinstance(reply, int):
            self._send(reply, json.dumps({"error": {"message": f"scripted {reply}"}}))
        else:
            self._complete(request, reply)

    def _complete(self, request, reply):
        text, calls = (reply, []) if isinstance(reply, str) else (None, reply)
        message = {"role": "assistant", "content": text}
        if calls:
            message["tool_calls"] = [
                {
                    "index": index,
                    "id": f"call_{next(self.server.ids)}",
                    "type": "function",
                    "function": {"name": name, "arguments": json.dumps(args)},
                }
                for index, (name, args) in enumerate(calls)
            ]
        head = {"id": f"reply_{next(self.server.ids)}", "created": 1, "model": request["model"]}
        usage = {"prompt_tokens": 11, "completion_tokens": 3, "total_tokens": 14}
        end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
        if not request.get("stream"):
            whole = {"object": "chat.completion", "choices": [end | {"message": message}]}
            self._send(200, json.dumps(head | whole | {"usage": usage}))
            return
        deltas = [message | {"content": text[:3]}, {"content": text[3:]}] if text else [message]
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        chunks.append({"choices": [end | {"delta": {}}], "usage": usage})
        events = [
            json.dumps(head | chunk | {"object": "chat.completion.chunk"}) for chunk in chunks
        ]
        self._send(200, "".join(f"data: {e}\n\n" for e in [*events, "[DONE]"]), "text/event-stream")

    def _send(self, status, text, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass
