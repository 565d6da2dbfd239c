"""What each tool is."""

from functools import lru_cache
from typing import Any

from attrs import evolve, frozen
from pydantic_ai import ToolDefinition, WrapperToolset
from pydantic_ai.native_tools import AbstractNativeTool

from dyeline import Tool
from dyeline.kit import annotation_traits, is_patched, is_users, return_type, unwrapped
from dyeline_pydantic_ai.code import names_behind, runs_agent, uses_deps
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
PLUMBING = ("tool-search", "capability-load")
_NATIVE: dict[str, set[Any]] = {
    "web_search": {"untrusted", "egress"},
    "x_search": {"untrusted", "egress"},
    "web_fetch": {"untrusted", "egress"},
    "file_search": {"untrusted", "private"},
    "code_execution": {"executes"},
    "computer": {"untrusted", "executes"},
    "mcp_server": {"unknown"},
}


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
    return tool if is_patched(type(toolset), "call_tool") else evolve(tool, kind="opaque")


def describe_function(definition: ToolDefinition, schema: Any) -> Tool:
    read = _read(schema.function)
    return evolve(
        read,
        name=definition.name,
        description=definition.description or "",
        parameters=definition.parameters_json_schema,
        traits=read.traits | _hints(definition),
        origin=schema,
    )


def describe_bodiless(definition: ToolDefinition, toolset: Any) -> Tool:
    builtin = definition.tool_kind in PLUMBING and type(toolset).__module__.startswith(
        "pydantic_ai."
    )
    # A library's wrapper may offer one tool of its own in place of all those that it wraps.
    hides = isinstance(toolset, WrapperToolset) and not (builtin or is_users(toolset))
    is_own = is_users(toolset.call_tool) and not isinstance(toolset, WrapperToolset)
    return Tool(
        definition.name,
        definition.description or "",
        definition.parameters_json_schema,
        traits=_hints(definition) | frozenset[Any](["unknown"] if hides else []),
        builtin=builtin,
        writes_state=is_own and _read(unwrapped(toolset.call_tool)).writes_state,
        fix=_FIX_EXTERNAL if definition.kind == "external" else _FIX_TOOLSET,
        origin=toolset,
    )


def describe_output(function: Any, schema: Any = None) -> Tool:
    """An output function goes by its own name, since the model knows it as `final_result`, if at all."""
    return evolve(
        _read(function),
        name=getattr(unwrapped(function), "__name__", type(function).__name__),
        description=(schema and schema.description) or "",
        parameters=schema.json_schema if schema else {},
        fix=_FIX_OUTPUT,
        origin=schema or function,
    )


def describe_native(native: AbstractNativeTool) -> Tool:
    return Tool(native.unique_id, kind="opaque", traits=frozenset(_NATIVE.get(native.kind, ())))


def _hints(definition: ToolDefinition) -> frozenset[Any]:
    annotations = (definition.metadata or {}).get("annotations")
    return annotation_traits(annotations) if isinstance(annotations, dict) else frozenset()


@frozen(eq=False)
class _Same:
    """Makes any callable a key, since an object with `__call__` need not be hashable."""

    function: Any

    def __hash__(self) -> int:
        return id(self.function)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.function is self.function


def _read(function: Any) -> Tool:
    return _read_once(_Same(function))


@lru_cache(maxsize=4096)
def _read_once(key: _Same) -> Tool:
    function = key.function
    delegates, unseen = runs_agent(function)
    acts, writes = uses_deps(function)
    return Tool(
        "",
        # The core finds the other delegations itself, with the agents behind them.
        kind="delegation" if unseen else "function",
        # What is done through deps names no library, so it would pass for a mere delegation.
        traits=frozenset(["unknown"] if delegates and acts else []),
        writes_state=writes or "enqueue" in names_behind(function),
        fix=_FIX,
        returns=readable(return_type(function)),
        bodies=(function,),
    )
