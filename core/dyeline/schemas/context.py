"""What the user's code does to a run's context: the object that a framework hands to every tool."""

import ast
from collections.abc import Iterator
from functools import lru_cache
from types import FunctionType
from typing import Any, get_args, get_origin

from dyeline.schemas.hints import hints_of
from dyeline.source.ownership import is_users, is_users_code, unwrapped
from dyeline.source.references import functions_behind, names_behind
from dyeline.source.syntax import MUTATIONS, definition

ANYTHING = "*"
_CHANGES = MUTATIONS | {"put_nowait", "clear", "remove", "discard", "pop", "enqueue"}

Path = tuple[str, ...]
Methods = dict[str, list[FunctionType]]


def context_type(function: Any, position: int = 0) -> Any:
    """`User`, for a parameter such as `ctx: RunContext[User]`. None if the code does not tell."""
    name = next(iter(_parameters(function)[position:]), "")
    return next(iter(get_args(hints_of(unwrapped(function)).get(name))), None)


def context_writes(function: Any, position: int = 0) -> frozenset[str]:
    """The fields that the function changes through that parameter, by any helper or method too."""
    function = unwrapped(function)
    return _context_writes(function, position) if is_users_code(function) else frozenset()


def context_reads(code: object, context: object) -> set[str]:
    """All that the code names, and that the methods of the context which it calls do."""
    methods, names = _methods(type(context)), names_behind(code)
    while called := [one for name in names & methods.keys() for one in methods.pop(name)]:
        names |= names_behind(called)
    return names


@lru_cache(maxsize=4096)
def _context_writes(function: Any, position: int) -> frozenset[str]:
    if not (names := _parameters(function)[position:]):
        return frozenset({ANYTHING})
    paths = _written(function, {names[0]: ()}, _methods(context_type(function, position)), ())
    # The first step of a path leads from the framework's wrapper to the context.
    return frozenset(name for path in paths for name in path[1:] or (ANYTHING,))


def _written(
    function: Any, roots: dict[str, Path], methods: Methods, callers: tuple[object, ...]
) -> Iterator[Path]:
    tree = definition(function)
    if tree is None or tree in callers:
        return

    def path(node: ast.AST | None) -> Path | None:
        if isinstance(node, ast.Attribute | ast.Subscript):
            above = path(node.value)
            return (*above, node.attr) if above is not None and hasattr(node, "attr") else above
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("get", "setdefault"):
            return (path(node.func) or ())[:-1] or None
        return roots.get(node.id) if isinstance(node, ast.Name) else None

    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr | ast.For):
            value = path(node.iter if isinstance(node, ast.For) else node.value)
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if value is not None and isinstance(target, ast.Name):
                    roots[target.id] = value
    helpers = functions_behind(function)
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            yield from filter(None, [path(node)])
        if not isinstance(node, ast.Call):
            continue
        name = ast.unparse(node.func).rpartition(".")[2]
        owner, given = path(getattr(node.func, "value", None)), list(map(path, node.args))
        if name == "setattr" and given and given[0]:
            yield (*given[0], ANYTHING)
        own = methods.get(name, []) if owner is not None else []
        if owner is not None and name in _CHANGES and not own:
            yield owner
        for callee in own or [one for one in helpers if one.__name__ == name]:
            names = _parameters(callee, bound=False) if own else _parameters(callee)
            passed = dict(zip(names, [owner] * bool(own) + given, strict=False))
            passed |= {one.arg or "": path(one.value) for one in node.keywords}
            if inner := {key: one for key, one in passed.items() if one is not None}:
                yield from _written(callee, inner, methods, (*callers, tree))


def _parameters(function: Any, *, bound: bool = True) -> list[str]:
    tree = definition(function)
    named = (*tree.args.posonlyargs, *tree.args.args) if tree else ()
    return [one.arg for one in named if not (bound and one.arg in ("self", "cls"))]


def _methods(hint: Any) -> Methods:
    """Those of the user's class, and of the user's classes that its fields have."""
    methods: Methods = {}
    hints = [hint]
    for one in hints:
        cls, inner = get_origin(one) or one, list(get_args(one))
        for base in filter(is_users, cls.__mro__) if isinstance(cls, type) else ():
            inner += hints_of(base).values()
            for name, member in vars(base).items():
                if is_users_code(method := unwrapped(getattr(member, "fget", member))):
                    methods.setdefault(name, []).append(method)
        hints += [new for new in inner if new not in hints]
    return methods
