"""Tool results as plain values and back. A key that starts with `$` says what a value was."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter
from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, ToolReturn
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import BinaryContent, FileUrl, MultiModalContent, tool_return_ta

from dyeline import Crossing, Seam, Tool
from dyeline.kit import plain, typed

# A body raises these to answer the model or to pause, so they are results that a replay must give.
SIGNALS = (ModelRetry, ToolFailed, ApprovalRequired, CallDeferred)
_FILES = (BinaryContent, FileUrl)


def begin(seam: Seam, tool: Tool, args: Any, call_id: str | None, deps: Any = None) -> Crossing:
    write = partial(decode, hint=tool.returns)
    return seam.tool(tool, args, call_id=call_id or "", read=encode, write=write, context=deps)


async def finish(crossing: Crossing, body: Callable[[], Awaitable[Any]]) -> Any:
    async def outcome() -> Any:
        try:
            return await body()
        except SIGNALS as signal:
            return signal

    result = await crossing.arun(outcome)
    if isinstance(result, SIGNALS):
        raise result
    return result


def readable(hint: Any) -> Any:
    """The type to stub. Files and `ToolReturn` show the model text that their fields do not tell."""
    return str if _is_rich(hint) else hint


def _is_rich(hint: Any) -> bool:
    module = getattr(get_origin(hint) or hint, "__module__", "")
    return module == "pydantic_ai.messages" or any(map(_is_rich, get_args(hint)))


def encode(native: Any) -> Any:
    if type(native) is str:
        return native
    if isinstance(native, ModelRetry | ToolFailed):
        kind = "ModelRetry" if isinstance(native, ModelRetry) else "ToolFailed"
        return {"$raised": kind, "message": native.message}
    if isinstance(native, ApprovalRequired | CallDeferred):
        kind = "CallDeferred" if isinstance(native, CallDeferred) else "ApprovalRequired"
        return {"$raised": kind, "metadata": plain(native.metadata)}
    if isinstance(native, ToolReturn):
        fields = {name: encode(getattr(native, name)) for name in ("return_value", "content")}
        return {
            "$tool_return": plain({"metadata": native.metadata, "tools": native.tools})
        } | fields
    if isinstance(native, _FILES):
        return {"$file": _files().dump_python(native, mode="json")}
    if type(native) in (list, tuple):
        return [encode(item) for item in native]
    value = plain(native)
    if "$unserialisable" in str(value):
        with suppress(
            ValueError
        ):  # the model is shown Pydantic's form of bytes, spans of time and more
            return plain(tool_return_ta.dump_python(native, mode="json"))
    return value


def decode(value: Any, hint: Any = Any) -> Any:
    if isinstance(value, list):
        value = [decode(item) for item in value]
    elif isinstance(value, dict):
        fields = {key: item for key, item in value.items() if not key.startswith("$")}
        if "$raised" in value:
            return next(one for one in SIGNALS if one.__name__ == value["$raised"])(**fields)
        if "$tool_return" in value:
            return ToolReturn(**value["$tool_return"], **{k: decode(v) for k, v in fields.items()})
        if "$file" in value:
            return _files().validate_json(TypeAdapter(Any).dump_json(value["$file"]))
    return typed(value, hint)


@cache
def _files() -> TypeAdapter[Any]:
    return TypeAdapter(MultiModalContent)
