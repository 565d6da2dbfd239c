"""What the source of a node or router says: the state keys it uses, and where it can go."""

import ast
from collections.abc import Collection, Iterable
from types import FunctionType
from typing import Any

from dyeline.kit import alternatives, definition, global_in, returned, text_of, unwrapped

Keys = tuple[str, ...] | None


def reads(function: Any, channels: Collection[str]) -> Keys:
    """None if the state is used as a whole, as when it is handed to another function."""
    tree = definition(function)
    names = [arg.arg for arg in tree.args.args if arg.arg != "self"] if tree else []
    if not tree or not names:
        return None
    keys, explained = set(), set()
    for node in ast.walk(tree):
        owner, key = _lookup(node)
        if key in channels and isinstance(owner, ast.Name) and owner.id == names[0]:
            keys.add(key)
            explained.add(owner)
    uses = {node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id == names[0]}
    return tuple(sorted(keys)) if uses <= explained else None


def required(function: Any) -> set[str]:
    """The keys that the function looks up with brackets, and so cannot do without."""
    tree = definition(function)
    state = [arg.arg for arg in tree.args.args if arg.arg != "self"][:1] if tree else []
    lookups = (node for node in ast.walk(tree) if isinstance(node, ast.Subscript)) if tree else ()
    return {text_of(node.slice) or "" for node in lookups if [ast.unparse(node.value)] == state}


def _lookup(node: ast.AST) -> tuple[ast.AST | None, str]:
    match node:
        case (
            ast.Subscript(value=owner, slice=key)
            | ast.Call(func=ast.Attribute(value=owner, attr="get"), args=[key, *_])
        ):
            return owner, text_of(key) or ""
        case ast.Attribute(value=owner, attr=name):
            return owner, name
    return None, ""


def writes(function: Any) -> Keys:
    tree = definition(function)
    if tree is None:
        return None
    keys = set()
    for value in returned(tree):
        update = _argument(value, "update") if _called(value) == "Command" else value
        if isinstance(update, ast.Dict) and all(map(text_of, update.keys)):
            keys |= {text_of(key) or "" for key in update.keys}
        elif update is not None and not isinstance(update, ast.Constant):
            return None
    return tuple(sorted(keys))


def routes(function: Any) -> set[str] | None:
    """The nodes that a router can name, or None if it computes a name."""
    tree = definition(function)
    return None if tree is None else _names(returned(tree), unwrapped(function).__globals__)


def jumps(function: FunctionType) -> set[str] | None:
    """The nodes that a function's `Command(goto=...)` can name, or None if that is not known."""
    tree = definition(function)
    if tree is None:
        return None
    gotos = (_argument(node, "goto") for node in ast.walk(tree) if _called(node) == "Command")
    return _names(filter(None, gotos), function.__globals__)


def _names(values: Iterable[ast.expr], scope: dict[str, Any]) -> set[str] | None:
    found: set[str] = set()
    for option in (option for value in values for option in alternatives(value)):
        match option:
            case ast.Constant(value=str(name)):
                inner: set[str] | None = {name}
            case ast.Name(id=name) if name.isupper() and isinstance(global_in(scope, name), str):
                inner = {scope[name]}
            case ast.List(elts=items) | ast.Tuple(elts=items):
                inner = _names(items, scope)
            case ast.ListComp(elt=item) | ast.Call(func=ast.Name(id="Send"), args=[item, *_]):
                inner = _names([item], scope)
            case _:
                inner = None
        if inner is None:
            return None
        found |= inner
    return found


def _called(node: ast.AST) -> str:
    return ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""


def _argument(call: ast.AST, name: str) -> ast.expr | None:
    """A keyword's value. A `**` stands for any keyword, with a value that is not known."""
    keywords = call.keywords if isinstance(call, ast.Call) else []
    return next((keyword.value for keyword in keywords if keyword.arg in (name, None)), None)
