"""The gateway: chat completions and MCP on a loopback port, behind a token."""

import json
import secrets
import socket
from collections.abc import Callable, Sequence
from contextvars import Context
from functools import partial
from threading import Thread
from typing import Any, Protocol

import anyio.to_thread
import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from dyeline import ModelReply, Tool
from dyeline.kit import chat

MAX_REQUEST = 16 * 2**20
_IDLE = "dyeline has no run in progress."


class Refusal(Exception):
    """An error for the other process to see."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class Listener(Protocol):
    """What a gateway passes calls to. It is called from worker threads."""

    def complete(self, body: dict[str, Any]) -> ModelReply: ...

    def call(self, name: str, args: dict[str, Any]) -> str: ...

    def listed(self) -> None: ...


class Gateway:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self.listener: Listener | None = None
        self.token = secrets.token_hex(24)
        self._tools = tools
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.model_url, self.mcp_url = f"{address}/v1", f"{address}/mcp"
        self._mcp = StreamableHTTPSessionManager(
            self._mcp_server(),
            json_response=True,
            stateless=True,
            security_settings=TransportSecuritySettings(
                allowed_hosts=["127.0.0.1:*", "localhost:*"]
            ),
        )
        self._app = Starlette(
            routes=[Route("/v1/chat/completions", self._complete, methods=["POST"])],
            lifespan=lambda _app: self._mcp.run(),
        )
        config = uvicorn.Config(
            self._serve,
            interface="asgi3",
            loop="asyncio",
            ws="none",
            log_config=None,
            access_log=False,
            timeout_keep_alive=3600,
        )
        self._server = uvicorn.Server(config)
        self._thread = Thread(target=self._server.run, args=([self._socket],), daemon=True)
        Context().run(self._thread.start)  # it serves many runs, and is part of none

    def close(self) -> None:
        self.listener = None
        self._server.should_exit = True
        self._thread.join(2)  # a provider that hangs must not hold this up
        self._socket.close()

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not secrets.compare_digest(
                given, self.token.encode()
            ):
                refusal = _error(
                    "This gateway needs its token.", 401, {"WWW-Authenticate": "Bearer"}
                )
                return await refusal(scope, receive, send)
            # It sends nothing unasked, and a stream left open for that would hold up its end.
            if scope["path"] == "/mcp" and scope["method"] != "POST":
                return await _error("Use POST.", 405, {"Allow": "POST"})(scope, receive, send)
            if scope["path"] == "/mcp":
                return await self._mcp.handle_request(scope, receive, send)
        return await self._app(scope, receive, send)

    async def _complete(self, request: Request) -> Response:
        listener, data = self.listener, bytearray()
        async for piece in request.stream():
            data += piece
            if len(data) > MAX_REQUEST:
                return _error(f"A request may hold {MAX_REQUEST // 2**20} MiB.", 413)
        if not listener:
            return _error(_IDLE, 400)
        try:
            body = json.loads(data)
            model = chat.request_from_chat(body).model
        except (ValueError, RecursionError, LookupError, TypeError, AttributeError) as error:
            return _error(f"This is not a chat-completions request: {error!r}", 400)
        try:
            reply = await _in_thread(partial(listener.complete, body))
        except Refusal as refusal:
            return _error(str(refusal), refusal.status)
        if not body.get("stream"):
            whole = json.dumps(chat.reply_as_chat(reply, model))
            return Response(whole, media_type="application/json")
        events = [*map(json.dumps, chat.reply_as_chunks(reply, model)), "[DONE]"]
        return Response("".join(f"data: {e}\n\n" for e in events), media_type="text/event-stream")

    async def _list_tools(self) -> types.ListToolsResult:
        if listener := self.listener:
            listener.listed()
        specs = (chat.tool_as_chat(tool)["function"] for tool in self._tools)
        tools = [{"inputSchema": spec.pop("parameters"), **spec} for spec in specs]
        return types.ListToolsResult.model_validate({"tools": tools})

    async def _call_tool(self, name: str, args: dict[str, Any] | None) -> types.CallToolResult:
        text, failed = _IDLE, True
        if listener := self.listener:
            try:
                text, failed = await _in_thread(partial(listener.call, name, args or {})), False
            except Refusal as refusal:
                text = str(refusal)
        result = {"content": [{"type": "text", "text": text}], "isError": failed}
        return types.CallToolResult.model_validate(result)

    def _mcp_server(self) -> Any:
        """The SDK's two major versions take handlers differently, and frameworks pin either."""
        make: Any = Server
        if not hasattr(Server, "call_tool"):
            return make(
                "dyeline",
                on_list_tools=lambda _context, _params: self._list_tools(),
                on_call_tool=lambda _context, call: self._call_tool(call.name, call.arguments),
            )
        server = make("dyeline")
        server.list_tools()(self._list_tools)
        server.call_tool(validate_input=False)(self._call_tool)
        return server


async def _in_thread(work: Callable[[], Any]) -> Any:
    return await anyio.to_thread.run_sync(work, abandon_on_cancel=True)


def _error(message: str, status: int, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": {"message": message}}, status, headers)
