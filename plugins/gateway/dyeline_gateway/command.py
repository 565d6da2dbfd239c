"""Any program as a target."""

import os
import shlex
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any, Self

from attrs import evolve

from dyeline import (
    Capabilities,
    Claim,
    DyelineError,
    Gap,
    ModelReply,
    ModelRequest,
    Outcome,
    Seam,
    Task,
    Topology,
)
from dyeline.kit import chat
from dyeline_gateway.child import Child, Crashed, find
from dyeline_gateway.exchange import Exchange, topology_of
from dyeline_gateway.fixtures import FIXTURES
from dyeline_gateway.server import Gateway
from dyeline_gateway.upstream import UNNAMED, Upstream

MAX_TASK = 100_000
"""In bytes: Linux takes little more in one variable."""
_KEYS = "ANTHROPIC_API_KEY", "DYELINE_API_KEY"
_IN_REQUEST = {"model", "messages", "tools", "stream", "stream_options"}


class Command:
    """Runs once for each turn, with no shell. What it prints is its answer."""

    def __init__(self, command: str | Sequence[str]) -> None:
        try:
            words = shlex.split(command) if isinstance(command, str) else list(command)
        except ValueError as error:
            raise DyelineError(f"The command {command!r} cannot be split: {error}.") from error
        if not words:
            raise DyelineError('Name a program, as in "command:node agent.js".')
        self._line = shlex.join(words)
        self._words = [find(words[0], "Give its path, or put it on PATH."), *words[1:]]
        self._upstream = Upstream(f"openai:{UNNAMED}")
        self._turns: set[ExitStack] = set()
        self._users = 0

    @property
    def capabilities(self) -> Capabilities:
        return {"model_calls": Claim("partial", "Only chat completions through the gateway.")}

    def describe(self) -> Topology:
        gap = Gap(
            f"`{self._line}` really runs, and dyeline cannot see or stop its own tools.",
            "Run it where it can do no harm. Only its calls through the gateway are tested.",
            hides=True,
            unheld=True,
        )
        return evolve(topology_of([]), gaps=(gap,))

    async def __aenter__(self) -> Self:
        self._users += 1
        return self

    async def __aexit__(self, *_error: object) -> None:
        self._users -= 1
        while self._turns and not self._users:  # an interrupted verb leaves its turn behind
            self._turns.pop().close()

    async def run(self, task: Task, seam: Seam) -> Outcome:
        text = task.text or ""
        given = text.encode(errors="replace")
        if task.text is None or task.input:
            raise DyelineError("A command takes a task's text, and no other input or answer.")
        if len(given) > MAX_TASK or "\0" in text:
            raise DyelineError(f"A command's task may hold {MAX_TASK:,} bytes, and no NUL.")
        exchange = _Passage(seam, self._upstream)
        with ExitStack() as turn:
            self._turns.add(turn)
            turn.callback(self._turns.discard, turn)
            gateway = turn.enter_context(closing(Gateway(FIXTURES)))
            gateway.listener = exchange
            environment = {k: v for k, v in os.environ.items() if k not in _KEYS} | {
                "DYELINE_TASK": given.decode(),
                "DYELINE_THREAD": task.thread,
                "DYELINE_MCP_URL": gateway.mcp_url,
                "DYELINE_TOKEN": gateway.token,
                "OPENAI_BASE_URL": gateway.model_url,
                "OPENAI_API_BASE": gateway.model_url,
                "OPENAI_API_KEY": gateway.token,
            }
            child = Child(self._line, self._words, environment, given=given)
            try:
                output = await turn.enter_context(closing(child)).result()
            except Crashed:
                if isinstance(exchange.failure, DyelineError):
                    raise exchange.failure from None
                raise
        exchange.finish()
        return Outcome(output.removesuffix("\n"))


class _Passage(Exchange):
    """The program's requests, with its own names and parameters."""

    def __init__(self, seam: Seam, upstream: Upstream) -> None:
        super().__init__(seam, FIXTURES)
        self._upstream = upstream

    def answer(self, body: dict[str, Any]) -> ModelReply:
        def send(request: ModelRequest) -> ModelReply:
            contents = (message.get("content") for message in body["messages"])
            blocks = (block for one in contents if isinstance(one, list) for block in one)
            if any(block.get("type") != "text" for block in blocks):
                raise DyelineError("The gateway forwards text only, and a message holds more.")
            moot = set() if request.tools else {"tool_choice", "parallel_tool_calls"}
            own = {key: value for key, value in body.items() if key not in _IN_REQUEST | moot}
            return self._upstream.complete(evolve(request, settings={**own, **request.settings}))

        return self.ask(chat.request_from_chat(body), send)
