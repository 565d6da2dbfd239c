"""What each tool is."""

from functools import lru_cache
from typing import Any

from attrs import evolve, frozen
from pydantic_ai import ToolDefinition, WrapperToolset
from pydantic_ai.native_tools import AbstractNativeTool

from dyeline import Tool
from dyeline.kit import (
    annotation_traits,
    context_writes,
    is_patched,
    is_users,
    return_type,
    unwrapped,
)
from dyeline_pydantic_ai.code import acts_through_deps, runs_agent
from dyeline_pydantic_ai.results import readable

_FIX = (
    "Give the tool `requires_approval=True`, or raise `ModelRetry` in its `args_validator`. "
    "A scan cannot see `ApprovalRequired` that the body raises: the validator can raise it too."
)
_FIX_TOOLSET = (
    "Wrap its toolset in `.approval_required()`, or refuse it in a `before_tool_execute` hook."
)
_FIX_EXTERNAL = "Refuse the call in an `after_tool_validate` hook, before it is handed over."
_FIX_OUTPUT = (
    "An output function runs with no approval. Make it a tool with `requires_approval=True`, "
    "or act on a structured output once your own code has checked it."
)
_PLUMBING = ("tool-search", "capability-load")
_NATIVE: dict[str, set[Any]] = {
    "web_search": {"untrusted", "egress"},
    "x_search": {"untrusted", "egress"},
    "web_fetch": {"untrusted", "egress"},
    "file_search": {"untrusted", "private"},
    "code_execution": {"executes"},
    "computer": {"untrusted", "executes"},
    "mcp_server": {"unknown"},
}
_MAX_KNOWN = 2000
_known: dict[int, Tool] = {}


@frozen(eq=False)
class Listing:
    """Where a tool was first listed. It stands in for the tool's validator, and passes calls to it.

    Wrappers rename and rebuild a tool on its way to the model, but they keep its validator.
    """

    validator: Any
    toolset: Any
    name: str
    function_schema: Any
    stock: bool
    """One of PydanticAI's own classes listed it, and has the code that runs it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "validator"), name)


def describe_listed(definition: ToolDefinition, listing: Listing) -> Tool:
    toolset = listing.toolset
    if listing.function_schema is not None:
        tool = describe_function(definition, listing.function_schema)
    else:
        tool = describe_bodiless(definition, toolset)
    cls: Any = type(toolset)
    return tool if _is_held(cls) else evolve(tool, kind="opaque")


def describe_function(definition: ToolDefinition, schema: Any) -> Tool:
    read, parameters = _read(schema.function, schema), definition.parameters_json_schema
    about = definition.name, definition.description or "", parameters
    if about == (read.name, read.description, read.parameters) and not definition.metadata:
        return read
    tool = evolve(read, name=about[0], description=about[1], parameters=parameters)
    _known[id(schema)] = tool
    return evolve(tool, traits=tool.traits | _hints(definition))


def describe_bodiless(definition: ToolDefinition, toolset: Any) -> Tool:
    builtin = definition.tool_kind in _PLUMBING and type(toolset).__module__.startswith(
        "pydantic_ai."
    )
    # A library's wrapper may offer one tool of its own in place of all those that it wraps.
    hides = isinstance(toolset, WrapperToolset) and not (builtin or is_users(toolset))
    is_body = not isinstance(toolset, WrapperToolset)
    changes = context_writes(toolset.call_tool, 2) if is_body else frozenset()
    return Tool(
        definition.name,
        definition.description or "",
        definition.parameters_json_schema,
        traits=_hints(definition) | frozenset[Any](["unknown"] if hides else []),
        builtin=builtin,
        writes_state=bool(changes),
        changes=changes,
        fix=_FIX_EXTERNAL if definition.kind == "external" else _FIX_TOOLSET,
        origin=toolset,
    )


def describe_output(function: Any, schema: Any = None) -> Tool:
    """An output function goes by its own name, since the model knows it as `final_result`, if at all."""
    return evolve(
        _read(function, schema),
        name=getattr(unwrapped(function), "__name__", type(function).__name__),
        description=(schema and schema.description) or "",
        parameters=schema.json_schema if schema else {},
        fix=_FIX_OUTPUT,
    )


def describe_native(native: AbstractNativeTool) -> Tool:
    return Tool(native.unique_id, kind="opaque", traits=frozenset(_NATIVE.get(native.kind, ())))


@lru_cache(maxsize=256)
def _is_held(cls: Any) -> bool:
    return is_patched(cls, "call_tool")


def _hints(definition: ToolDefinition) -> frozenset[Any]:
    annotations = (definition.metadata or {}).get("annotations")
    return annotation_traits(annotations) if isinstance(annotations, dict) else frozenset()


def _read(function: Any, schema: Any) -> Tool:
    """What the function's code tells. Each request asks again, so it is kept."""
    origin = schema or function
    if (known := _known.get(id(origin))) and known.bodies[0] is function:
        return known
    if len(_known) > _MAX_KNOWN:
        _known.clear()
    delegates, unseen = runs_agent(function)
    changes = context_writes(function) if schema and schema.takes_ctx else frozenset()
    known = _known[id(origin)] = Tool(
        "",
        # The core finds the other delegations itself, with the agents behind them.
        kind="delegation" if unseen else "function",
        # What is done through deps names no library, so it would pass for a mere delegation.
        traits=frozenset(["unknown"] if delegates and acts_through_deps(function) else []),
        writes_state=bool(changes),
        changes=changes,
        fix=_FIX,
        returns=readable(return_type(function)),
        bodies=(function,),
        origin=origin,
    )
    return known
