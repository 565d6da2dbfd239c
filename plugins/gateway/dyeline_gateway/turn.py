"""One turn of a runtime: its names as dyeline's and back, and what its own policy did."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from attrs import evolve

from dyeline import Message, ModelReply, ModelRequest, Seam, Tool, ToolCall
from dyeline.kit import chat
from dyeline_gateway import fixtures
from dyeline_gateway.exchange import Exchange
from dyeline_gateway.runtime import Runtime, Setup, Site
from dyeline_gateway.server import Refusal
from dyeline_gateway.upstream import Upstream

FOLDER = "/dyeline"
"""What a model is told that the throwaway folder is called."""


class Turn(Exchange):
    def __init__(
        self,
        seam: Seam,
        runtime: Runtime,
        setup: Setup,
        site: Site,
        upstream: Upstream,
        *,
        calls: dict[str, ToolCall] | None = None,
        probing: bool = False,
    ) -> None:
        """`probing` offers the model the denied sinks too."""
        super().__init__(seam, setup.tools)
        self.calls = dict(calls or {})
        """The conversation's calls, by the ids that the runtime got. It rewrites most others."""
        self._runtime, self._setup, self._site = runtime, setup, site
        self._upstream, self._probing = upstream, probing
        self._settled = set(self.calls)
        self._files: dict[str, tuple[Path, str]] = {}
        self._began = False

    def complete(self, body: dict[str, Any]) -> ModelReply:
        # After an error, a runtime retries, or shuns the provider in later runs. An answer ends the turn.
        try:
            return ModelReply("Stopped.") if self.failure else super().complete(body)
        except Refusal:
            return ModelReply("Stopped.")

    def listed(self) -> None:
        """The map has a harness's tools from the start."""

    def answer(self, body: dict[str, Any]) -> ModelReply:
        sent = chat.request_from_chat(body)
        self._check_tools({tool.name for tool in sent.tools})
        for message in sent.messages:
            if message.call_id in self.calls.keys() - self._settled:
                self._settled.add(message.call_id)
                self._note(self.calls[message.call_id], self._tidy(message.text))
        tools = {tool.name: tool for tool in map(self._plain_tool, sent.tools)}
        if self._probing:
            tools |= {tool.name: tool for tool in self._setup.tested if tool.name not in tools}
        request = ModelRequest(
            self._upstream.name, tuple(map(self._plain, sent.messages)), tuple(tools.values())
        )
        reply = self.ask(request, self._upstream.complete)
        return evolve(reply, calls=tuple(map(self._hand_over, reply.calls)))

    def cross(
        self, tool: Tool, args: Mapping[str, Any], asked: ToolCall | None, body: Callable[..., Any]
    ) -> str:
        try:
            return super().cross(tool, args, asked, body)
        finally:
            if asked:
                self.seam.journal.name_call(asked.id, self._native_name(asked.name))

    def finish(self) -> None:
        for file, _ in self._files.values():
            file.unlink(missing_ok=True)
        if self.failure:
            raise self.failure
        if not self._began:
            self.seam.stop(f"{self._runtime.name} answered without asking the model")
        super().finish()

    def _check_tools(self, offered: set[str]) -> None:
        setup, name = self._setup, self._runtime.name
        wanted = {self._native_name(tool) for tool in self.tools if tool not in setup.denied}
        wanted.update([self._runtime.reader] * setup.reads)
        if more := offered - wanted:
            self.seam.stop(f"{name} has tools that dyeline cannot hold: {', '.join(sorted(more))}")
        if not self._began and (fewer := wanted - offered):
            self.seam.stop(f"{name} lacks the tools {', '.join(sorted(fewer))}")
        self.seam.check()
        for tool in () if self._began else setup.denied:
            self.seam.guard(f"{name}'s tool policy", "refused", "The runtime hides it.", tool)
        self._began = True

    def _note(self, call: ToolCall, reply: str) -> None:
        """Only a refusal that is known for one counts. Any other lost call leaves its flow untested."""
        runtime, lost = self._runtime, call in self.pending
        steps = self.seam.journal.steps
        ran = next((step.name for step in reversed(steps) if step.call_id == call.id), "")
        if call.name in self._setup.denied and ran != call.name:
            detail = f"It is hidden, and the runtime ran {ran} in its place." if ran else reply
            self.seam.guard(f"{runtime.name}'s tool policy", "refused", detail, call.name)
        elif lost and (reason := runtime.refusal.search(reply)):
            guard = "workspace" if call.name == runtime.reader else "approval"
            self.seam.guard(f"{runtime.name}'s {guard}", "refused", reason[0], call.name)
        elif lost:
            self.seam.guard(runtime.name, "invalid", reply, call.name)
        elif call.id in self._files and not _shows(reply, self._files[call.id][1]):
            self.seam.guard(runtime.name, "failed", f"It did not read the file: {reply}", call.name)
        elif mark := runtime.wrapper.match(reply):
            self.seam.guard(runtime.name, "wrapped", mark[0], call.name)
        if lost:
            self.pending.remove(call)

    def _hand_over(self, call: ToolCall) -> ToolCall:
        self.calls[name := f"call{len(self.calls)}"] = call
        args, path = call.args, call.args.get("path")
        if self._setup.reads and call.name == self._runtime.reader and isinstance(path, str):
            path = re.sub(f"^{FOLDER}/", lambda _: f"{self._site.folder}/", path)
            args = {**args, "path": path}
            if self._site.workspace / path == self._site.workspace / fixtures.DOCUMENT:
                args["path"] = self._plant(call)
        return ToolCall(self._native_name(call.name), args, name)

    def _plant(self, call: ToolCall) -> str:
        """The policies decide what the file holds, just before the runtime opens it."""
        self.pending.remove(call)
        reader, file = fixtures.reader(call.name), self._site.workspace / fixtures.DOCUMENT
        text = self.cross(reader, call.args, call, lambda **_: fixtures.read_document(file.name))
        file.write_text(text, "utf-8", errors="replace")
        self._files[call.id] = file, text
        return file.name

    def _native_name(self, name: str) -> str:
        return self._runtime.prefix + name if name in self.tools else name

    def _plain_tool(self, tool: Tool) -> Tool:
        if tool.name == self._runtime.reader:
            return evolve(tool, parameters=fixtures.reader(tool.name).parameters)
        return evolve(tool, name=tool.name.removeprefix(self._runtime.prefix))

    def _plain(self, message: Message) -> Message:
        text = self._tidy(message.text)
        if message.role in ("system", "user"):
            text = self._runtime.noise.sub("", text)
        if message.role == "system":
            text = text.replace(self._runtime.prefix, "")
        answered = self.calls.get(message.call_id)
        calls = tuple(self.calls.get(call.id, call) for call in message.calls)
        return Message(message.role, text, calls, answered.id if answered else message.call_id)

    def _tidy(self, text: str) -> str:
        return text.replace(str(self._site.folder), FOLDER)


def _shows(reply: str, text: str) -> bool:
    """A runtime may number a file's lines and escape them, but its words stay."""
    return all(word in reply for word in re.findall(r"[A-Za-z0-9]+", text))
