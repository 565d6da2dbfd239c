"""The shell, patch and custom tools. Their calls are items of their own, and the user's code runs them."""

import inspect
from functools import partial
from operator import methodcaller
from typing import Any

from agents import ApplyPatchTool, CustomTool, LocalShellTool, ShellTool
from attrs import evolve, frozen

from dyeline import Tool, current_seam
from dyeline.kit import plain, unwrapped

_TEXT = {"type": "string"}
_WORDS = {"type": "array", "items": _TEXT, "minItems": 1}
_EDITS = ["create_file", "update_file", "delete_file"]
_FIX = "Give the tool `needs_approval=True`. A LocalShellTool has none, so make it a ShellTool."


def _tool(name: str, description: str, traits: set[Any], **properties: Any) -> Tool:
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return Tool(name, description, schema, traits=frozenset(traits), fix=_FIX, returns=str)


_KINDS: dict[type, Tool] = {
    ShellTool: _tool("shell", "Run shell commands.", {"executes"}, commands=_WORDS),
    LocalShellTool: _tool("local_shell", "Run a shell command.", {"executes"}, command=_WORDS),
    ApplyPatchTool: _tool(
        "apply_patch",
        "Create, change or delete a file.",
        {"mutates", "destructive"},
        type={"enum": _EDITS},
        path=_TEXT,
        diff=_TEXT,
    ),
    CustomTool: _tool("", "", set(), input=_TEXT),
}
LOCAL_TOOLS = tuple(_KINDS)


def describe_local(tool: Any) -> Tool | None:
    """None for any other tool, and for a shell that runs at OpenAI."""
    kind = next((kind for cls, kind in _KINDS.items() if isinstance(tool, cls)), None)
    if kind is None or (isinstance(tool, ShellTool) and tool.executor is None):
        return None
    if isinstance(tool, CustomTool):
        kind = evolve(kind, name=tool.name, description=tool.description)
    code = getattr(tool, _slot(tool))
    code = code._code if isinstance(code, _Relay) else code
    methods = _EDITS if isinstance(tool, ApplyPatchTool) else ["__call__"]
    is_function = inspect.isroutine(unwrapped(code))
    bodies = [code] if is_function else [getattr(code, name, None) for name in methods]
    return evolve(kind, bodies=tuple(filter(None, bodies)), origin=tool)


def put_on_seam(tool: Any) -> None:
    """Wrap the tool's code where it is, since hooks that are given a copy would not know the tool."""
    code = getattr(tool, _slot(tool))
    if isinstance(code, _Relay) and code._tool.origin is tool:
        return
    if described := describe_local(tool):
        code = code._code if isinstance(code, _Relay) else code
        setattr(tool, _slot(tool), _Relay(described, code))


def _slot(tool: object) -> str:
    if isinstance(tool, ApplyPatchTool):
        return "editor"
    return "on_invoke_tool" if isinstance(tool, CustomTool) else "executor"


@frozen(eq=False)
class _Relay:
    """Stands for an executor or an editor. Outside a run, it only passes calls on."""

    _tool: Tool
    _code: Any

    def __call__(self, *given: Any) -> Any:
        return self._cross("__call__", *given)

    def __getattr__(self, name: str) -> Any:
        if name in _EDITS:
            return partial(self._cross, name)
        return getattr(object.__getattribute__(self, "_code"), name)

    def _cross(self, method: str, *given: Any) -> Any:
        body = partial(methodcaller(method, *given), self._code)

        async def awaited() -> Any:
            return await result if inspect.isawaitable(result := body()) else result

        if (seam := current_seam()) is None:
            return body()
        call_id, args = _call(*given)
        return seam.tool(self._tool, args, call_id=call_id).arun(awaited)


def _call(request: Any, text: str | None = None) -> tuple[str, dict[str, Any]]:
    if text is not None:
        return request.tool_call_id, {"input": text}
    if data := getattr(request, "data", None):
        call_id, args = data.call_id, plain(data.action)
    else:
        call_id = getattr(request, "call_id", None) or ""
        args = {name: getattr(request, name, None) for name in ("type", "path", "diff", "move_to")}
    return call_id, {name: value for name, value in args.items() if value is not None}
