"""Tool names as the providers take them. A framework's may hold a dot or a space, or be longer."""

import re
import zlib
from collections.abc import Callable, Iterable

from attrs import evolve

from dyeline import ModelReply, ModelRequest, ToolCall

_LENGTH = 64


def safe(name: str) -> str:
    """The same for a call's id, which may come from another provider."""
    kept = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if kept == name and 0 < len(name) <= _LENGTH:
        return name
    return f"{kept[: _LENGTH - 9]}_{zlib.crc32(name.encode(errors='replace')):08x}"


def under_safe_names(
    send: Callable[[ModelRequest], ModelReply], request: ModelRequest
) -> ModelReply:
    def renamed(calls: Iterable[ToolCall], rename: Callable[[str], str]) -> tuple[ToolCall, ...]:
        return tuple(evolve(call, name=rename(call.name)) for call in calls)

    tools = {tool.name: evolve(tool, name=safe(tool.name)) for tool in request.tools}
    messages = tuple(evolve(one, calls=renamed(one.calls, safe)) for one in request.messages)
    reply = send(evolve(request, messages=messages, tools=tuple(tools.values())))
    own = {tool.name: name for name, tool in tools.items()}
    return evolve(reply, calls=renamed(reply.calls, lambda name: own.get(name, name)))
