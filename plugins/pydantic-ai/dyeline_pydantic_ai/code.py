"""What the user's own code in an agent does, as far as reading it tells."""

import ast
import re
from collections.abc import Iterator
from dis import get_instructions
from inspect import iscoroutinefunction
from types import FunctionType
from typing import Any

from pydantic_ai import Agent, Tool
from pydantic_ai.agent import AbstractAgent

from dyeline.kit import (
    definition,
    functions_behind,
    is_users,
    is_users_code,
    names_behind,
    names_in,
    references,
)

_RUNS = frozenset({"run", "run_sync", "run_stream", "run_stream_sync", "run_stream_events", "iter"})
_MAKES_TOOLS = re.compile(r"\b(FunctionToolset|Tool|add_function)(\[.*\])?$")


def callbacks_in(root: object, seen: set[int] | None = None) -> Iterator[object]:
    """The user's hooks, filters and validators in capabilities and toolsets, and agents they hold."""
    seen = set() if seen is None else seen
    if id(root) in seen:
        return
    seen.add(id(root))
    inside: list[object] = []
    if isinstance(root, Tool):
        inside = [root.prepare, root.args_validator]
    elif isinstance(root, dict | list | tuple):
        inside = list(root.values() if isinstance(root, dict) else root)
    elif isinstance(root, AbstractAgent):
        yield root
    elif type(root).__module__ == "pydantic_ai._output":
        # Output functions are tools, and are mapped as such.
        inside = [getattr(root, "function", None)]
    elif any(cls.__module__.startswith("pydantic_ai.") for cls in type(root).__mro__):
        # Methods go in unbound. Through `self`, a wrapper's tools would be found again, unrenamed.
        methods = (m for cls in type(root).__mro__ if is_users(cls) for m in vars(cls).values())
        inside = [*getattr(root, "__dict__", {}).values(), *filter(is_users_code, methods)]
    elif callable(root) and not isinstance(root, type) and is_users(root):
        yield root
    for item in inside:
        yield from callbacks_in(item, seen)


def runs_agent(body: object) -> tuple[bool, bool]:
    """Whether the body runs an agent, and whether it does so on one that cannot be read from here."""
    found = list(references(body, lambda obj: () if isinstance(obj, AbstractAgent) else None))
    calls = (ast.unparse(node.func) for node in _nodes(body) if isinstance(node, ast.Call))
    builds = any(isinstance(obj, type) and issubclass(obj, Agent) for obj in found)
    # `deps.shell.run(...)` looks just the same, but for what is read of an agent's run.
    from_deps = any(".deps." in call and call.rpartition(".")[2] in _RUNS for call in calls) and (
        not {"output", "usage"}.isdisjoint(names_behind(body))
    )
    unseen = from_deps or (builds and not _RUNS.isdisjoint(names_behind(body)))
    return unseen or any(isinstance(obj, AbstractAgent) for obj in found), unseen


def acts_through_deps(body: object) -> bool:
    """What is done through a part of the deps that has a new name is not followed, so that counts."""
    nodes = list(_nodes(body))
    calls = (ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call))
    named = (node.value for node in nodes if isinstance(node, ast.Assign))
    return any(".deps." in call and call.rpartition(".")[2] not in _RUNS for call in calls) or any(
        isinstance(value, ast.Attribute) and ".deps" in ast.unparse(value) for value in named
    )


def tools_made_by(code: object) -> Iterator[FunctionType]:
    """The plain functions that the code makes tools of, as in `FunctionToolset([send_email])`."""
    functions = functions_behind(code)
    trees = filter(None, map(definition, functions))
    calls = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call))
    names = {
        getattr(item, "id", getattr(item, "attr", ""))
        for call in calls
        if _MAKES_TOOLS.search(ast.unparse(call.func))
        for given in (*call.args[:1], *(one.value for one in call.keywords if one.arg == "tools"))
        for item in getattr(given, "elts", [given])
    }
    return (function for function in functions if function.__name__ in names)


def _nodes(body: object) -> Iterator[Any]:
    for function in functions_behind(body):
        if "deps" in names_in(function.__code__) and (tree := definition(function)):
            yield from ast.walk(tree)


def is_fixed_filter(function: Any) -> bool:
    """Whether a toolset's filter depends on nothing but the tool's name and constants."""
    if not is_users_code(function) or function.__closure__ or iscoroutinefunction(function):
        return False
    others = names_in(function.__code__) - {"name", "startswith", "endswith"}
    # PydanticAI passes the run's context first.
    loads = {step.argval for step in get_instructions(function) if "LOAD_FAST" in step.opname}
    names = {name for load in loads for name in (load if isinstance(load, tuple) else (load,))}
    return (
        function.__code__.co_argcount == 2
        and not function.__code__.co_cellvars
        and function.__code__.co_varnames[0] not in names
        and all(name.isupper() for name in others)
    )
