"""Tools: what each one is, and its calls on the seam."""

import ast
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FunctionType
from typing import Any, get_args, get_origin

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function

from dyeline import Seam, Tool
from dyeline.kit import (
    annotation_traits,
    definition,
    is_patched,
    is_users,
    names_in,
    return_type,
    typed,
    unwrapped,
)
from dyeline_langchain.results import decode, encode

Original = Callable[..., Any]

# The tools of these modules only move control or state around inside the graph.
_PLUMBING = (
    "deepagents.middleware.subagents",
    "langchain.agents.middleware.todo",
    "langchain.agents.middleware.tool_search",
    "langchain_classic.agents.agent",
    "langchain_classic.agents.tools",
    "langgraph_supervisor.handoff",
    "langgraph_swarm.handoff",
)
_MAX_CACHED = 20_000
_described: dict[tuple[int, str, int], Tool] = {}
_call: ContextVar[tuple[object, str]] = ContextVar("call", default=(None, ""))


def describe_tool(tool: BaseTool) -> Tool:
    key = id(tool), tool.name, id(vars(tool).get("func"))
    if (known := _described.get(key)) is None:
        if len(_described) > _MAX_CACHED:
            _described.clear()
        known = _described[key] = _describe(tool)
    return known


def _describe(tool: BaseTool) -> Tool:
    cls = type(tool)
    functions = tuple(filter(None, (vars(tool).get("func"), vars(tool).get("coroutine"))))
    is_wrapper = "func" in vars(tool)
    methods = () if is_wrapper else (tool._run, tool._arun)
    bypasses = tuple(_bypasses(tool))
    code = [unwrapped(one) for one in (*functions, *methods)]
    names = {n for one in code if isinstance(one, FunctionType) for n in names_in(one.__code__)}
    module = getattr(code[0], "__module__", "") if code else ""
    builtin = module in _PLUMBING
    kind: Any = "function"
    if bypasses or not (is_patched(cls, "_run") and is_patched(cls, "_arun")):
        kind = "opaque"
    elif not code:
        kind = "output"
    elif "Command" in names and (module.endswith("handoff") if builtin else any(map(_jumps, code))):
        kind = "handoff"
    metadata = tool.metadata or {}
    annotations = metadata.get("mcp", {}).get("tool", {}).get("annotations", metadata)
    return Tool(
        tool.name,
        tool.description,
        _parameters(tool),
        kind,
        annotation_traits(annotations),
        builtin,
        writes_state="Command" in names or ("put" in names or "aput" in names),
        returns=_returns(tool, code),
        bodies=(*functions, *methods, *bypasses),
        origin=tool,
    )


def _parameters(tool: BaseTool) -> dict[str, Any]:
    try:
        return dict(convert_to_openai_function(tool).get("parameters", {}))
    except Exception:  # a tool that is only called by hand need not have a JSON schema
        return {}


def _bypasses(tool: BaseTool) -> Iterator[Original]:
    """A subclass's own entry points that do their work without `_run`."""
    for name in ("invoke", "ainvoke", "run", "arun"):
        method = getattr(tool, name)
        if is_users(method) and names_in(unwrapped(method).__code__).isdisjoint(
            {"super", "_run", "_arun", "invoke", "run"}
        ):
            yield method


def _jumps(function: object) -> bool:
    tree = definition(function)
    return tree is not None and any(
        isinstance(node, ast.keyword) and node.arg == "goto" for node in ast.walk(tree)
    )


def _returns(tool: BaseTool, code: list[Any]) -> Any:
    hint = return_type(code[0]) if code and is_users(code[0]) else Any
    if any(
        getattr(get_origin(one) or one, "__name__", "") in ("Command", "ToolMessage")
        for one in (hint, *get_args(hint))
    ):
        return str
    if tool.response_format == "content_and_artifact" and not (code and is_users(code[0])):
        return tuple[str, None]
    return hint


@contextmanager
def _calling(seam: Seam, tool: BaseTool, options: dict[str, Any]) -> Iterator[None]:
    if seam.experiment and not (is_patched(type(tool), "_run") and "_run" not in vars(tool)):
        seam.stop(
            f"the tool {tool.name} has a `_run` that is not a plain method, and cannot be held"
        )
    seam.check()
    token = _call.set((tool, options.get("tool_call_id") or ""))
    try:
        yield
    finally:
        _call.reset(token)


def run(seam: Seam, original: Original, tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
    with _calling(seam, tool, kwargs):
        return original(tool, *args, **kwargs)


async def arun(seam: Seam, original: Original, tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
    with _calling(seam, tool, kwargs):
        return await original(tool, *args, **kwargs)


def validate(seam: Seam, original: Original, tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return original(tool, *args, **kwargs)
    except Exception as error:
        seam.guard("schema", "invalid", str(error), tool.name)
        raise


def body(seam: Seam, original: Original, tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
    described = describe_tool(tool)
    caller, call_id = _call.get()

    def write(value: Any) -> Any:
        native = decode(value)
        native = typed(value, described.returns) if native == value else native
        if tool.response_format != "content_and_artifact":
            return native
        is_pair = isinstance(native, list | tuple) and len(native) == 2
        return tuple(native) if is_pair else (native, None)

    errors = sys.modules.get("langgraph.errors")
    crossing = seam.tool(
        described,
        _arguments(tool, described, args, kwargs),
        call_id=call_id if caller is tool else "",
        read=encode,
        write=write,
        signals=(errors.GraphBubbleUp,) if errors else (),
    )
    verb = crossing.arun if inspect.iscoroutinefunction(original) else crossing.run
    return verb(original, tool, *args, **kwargs)


def _arguments(
    tool: BaseTool, described: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """What the caller passed, without what LangChain adds: its config, and injected state."""
    names = described.parameters.get("properties") or {}
    named = dict(zip([*names, "input"], args, strict=False))
    if (
        names
        and not isinstance(tool.args_schema, dict)
        and kwargs.keys() - {"config", "run_manager"} <= names.keys()
    ):
        return named | {key: value for key, value in kwargs.items() if key in names}
    own = {key: value for key, value in kwargs.items() if key != "config" or key in names}
    return named | tool._filter_injected_args(own)
