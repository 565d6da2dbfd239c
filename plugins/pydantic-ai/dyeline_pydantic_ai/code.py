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

from dyeline.kit import definition, is_users, is_users_code, names_in, references

_RUNS = frozenset({"run", "run_sync", "run_stream", "run_stream_sync", "run_stream_events", "iter"})
_FIELD = re.compile(r"\.deps\b(?:\.(\w+))?")
_MUTATES = re.compile(
    r"\.(append|extend|insert|add|update|setdefault|put|put_nowait|clear|remove|pop)$"
)


def functions_behind(code: object) -> list[FunctionType]:
    """The user's functions that `code` is or leads to."""
    found = references(code, lambda _obj: None)
    return [one for one in found if isinstance(one, FunctionType) and is_users_code(one)]


def names_behind(code: object) -> set[str]:
    return {name for function in functions_behind(code) for name in names_in(function.__code__)}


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


def deps_changed_by(body: object) -> set[str]:
    """The fields of its deps that the body assigns to or adds to."""
    stores = (n for n in _nodes(body) if isinstance(getattr(n, "ctx", None), ast.Store))
    calls = (ast.unparse(node.func) for node in _nodes(body) if isinstance(node, ast.Call))
    texts = (*map(ast.unparse, stores), *filter(_MUTATES.search, calls))
    return {match[1] or "deps" for text in texts if (match := _FIELD.search(text))}


def uses_deps(body: object) -> tuple[bool, bool]:
    """Whether the body acts through its deps, and whether it may leave data there."""
    acts, writes = False, bool(deps_changed_by(body))
    for node in _nodes(body):
        if isinstance(node, ast.Call) and ".deps." in (called := ast.unparse(node.func)):
            acts |= called.rpartition(".")[2] not in _RUNS
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Attribute):
            # What is done under the new name is not followed.
            aliased = ".deps" in ast.unparse(node.value)
            acts, writes = acts or aliased, writes or aliased
    return acts, writes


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
