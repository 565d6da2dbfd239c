"""Puts the calls that reach a gateway during one turn on that run's seam."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextvars import copy_context
from functools import partial
from threading import Lock
from typing import Any

from dyeline import (
    ROOT,
    Edge,
    ModelReply,
    ModelRequest,
    Node,
    Seam,
    Stopped,
    Tool,
    ToolCall,
    Topology,
)
from dyeline.kit import explain, unknown
from dyeline_gateway.server import Refusal


def topology_of(tools: Sequence[Tool]) -> Topology:
    edges = tuple(Edge("uses_tool", ROOT, tool.name) for tool in tools)
    return Topology((Node(ROOT),), edges, tuple(tools), (ROOT,))


def as_text(result: Any) -> str:
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)


class Exchange:
    """Make it in the run, whose context it takes to the gateway's threads."""

    def __init__(self, seam: Seam, tools: Sequence[Tool]) -> None:
        self.seam = seam
        self.tools = {tool.name: tool for tool in tools}
        self.failure: BaseException | None = None
        """Why the latest model call failed, if it did."""
        self.pending: list[ToolCall] = []
        """The calls that the model asked for, and that have not reached a tool."""
        self._context = copy_context()
        self._lock = Lock()

    def complete(self, body: dict[str, Any]) -> ModelReply:
        try:
            reply = self._in_run(self.answer, body)
        except (Exception, Stopped) as error:
            self.failure = error
            raise Refusal(explain(error), getattr(error, "status_code", 400)) from error
        self.failure = None
        return reply

    def call(self, name: str, args: dict[str, Any]) -> str:
        try:
            return self._in_run(self.run_tool, name, args)
        except (Exception, Stopped) as error:
            raise Refusal(explain(error)) from error

    def listed(self) -> None:
        self._in_run(self.seam.meet, topology_of(list(self.tools.values())))

    def answer(self, body: dict[str, Any]) -> ModelReply:
        raise NotImplementedError

    def ask(self, request: ModelRequest, send: Callable[[ModelRequest], ModelReply]) -> ModelReply:
        crossing = self.seam.model(request, lambda reply: reply, lambda reply: reply)
        reply: ModelReply = crossing.run(send, crossing.request)
        with self._lock:
            self.pending += reply.calls
        return reply

    def run_tool(self, name: str, args: Mapping[str, Any]) -> str:
        if name not in self.tools:
            raise unknown("tool", name, self.tools)
        return self.cross(self.tools[name], args, self.take(name, args), self.tools[name].bodies[0])

    def cross(
        self, tool: Tool, args: Mapping[str, Any], asked: ToolCall | None, body: Callable[..., Any]
    ) -> str:
        crossing = self.seam.tool(tool, args, call_id=asked.id if asked else "")
        return as_text(crossing.run(partial(body, **args)))

    def take(self, name: str, args: Mapping[str, Any]) -> ToolCall | None:
        """The model's call that this is. MCP carries no id, and a runtime may mend a name or a value."""
        with self._lock:
            near = [call for call in self.pending if call.name == name or call.args == args]
            if not near:
                return None
            call = max(near, key=lambda call: (call.args == args, call.name == name))
            self.pending.remove(call)
            return call

    def finish(self) -> None:
        """A call that was lost for no known reason must not pass for one that a guard stopped."""
        said = {m.call_id: m.text for m in list(self.seam.journal.messages) if m.role == "tool"}
        for call in self.pending:
            if call.name in self.tools:
                detail = said.get(call.id, "the call never reached the gateway")
                self.seam.guard("gateway", "invalid", detail, call.name)
        self.seam.check()

    def _in_run[T](self, work: Callable[..., T], *args: Any) -> T:
        return self._context.copy().run(work, *args)
