"""What can be read from the source of a user's function."""

import ast
import linecache
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from dyeline.source.deferred import global_in
from dyeline.source.ownership import is_users_code, unwrapped

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_SEARCHES = {"startswith", "endswith", "search", "match", "fullmatch", "findall", "find"}
_PARTINGS = _SEARCHES | {"compile", "finditer", "find_all", "select", "select_one", "index"}
_PARTINGS |= {"split", "rsplit", "partition", "rpartition", "removeprefix"}
MUTATIONS = {"append", "extend", "insert", "add", "update", "setdefault", "put", "appendleft"}
# A comparison with one of these is about a message's structure, and not about what it says.
_STRUCTURE = {"type", "role", "name", "status"}


def definition(function: Any) -> Definition | None:
    """The syntax tree of a user's function, where its source is at hand."""
    function = unwrapped(function)
    if not is_users_code(function):
        return None
    code = function.__code__
    lines = tuple(linecache.getlines(code.co_filename, function.__globals__))
    found = _definitions(lines).get((code.co_firstlineno, code.co_name), [])
    return found[0] if len(found) == 1 else None


@lru_cache(maxsize=64)
def _definitions(lines: tuple[str, ...]) -> dict[tuple[int, str], list[Definition]]:
    found = defaultdict(list)
    try:
        tree = ast.parse("".join(lines))
    except SyntaxError:  # the file was edited after its import
        return {}
    for node in ast.walk(tree):
        if isinstance(node, Definition):
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            found[first, getattr(node, "name", "<lambda>")].append(node)
    return found


def location(function: Any) -> str:
    function = unwrapped(function)
    if not isinstance(function, FunctionType) or not is_users_code(function):
        return ""
    return f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"


def returned(tree: Definition) -> list[ast.expr]:
    """Each expression that the function can return, with conditional ones taken apart."""
    if isinstance(tree, ast.Lambda):
        return list(alternatives(tree.body))
    values = [n.value for n in _own_nodes(tree) if isinstance(n, ast.Return) and n.value]
    return [option for value in values for option in alternatives(value)]


def alternatives(value: ast.expr) -> Iterator[ast.expr]:
    if isinstance(value, ast.IfExp):
        yield from alternatives(value.body)
        yield from alternatives(value.orelse)
    else:
        yield value


def _own_nodes(tree: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(tree):
        if not isinstance(child, Definition):
            yield child
            yield from _own_nodes(child)


def text_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def keywords(function: FunctionType) -> set[str]:
    """The words that the function looks for in text: those that it may take a branch on."""
    tree = definition(function)
    if tree is None:
        return set()
    scope = unwrapped(function).__globals__
    words = (word for node in _tested(tree) for word in _texts(node, scope))
    return {
        part for word in words for part in word.split("|") if re.fullmatch(r"\w[\w :-]{,40}", part)
    }


@lru_cache(maxsize=4096)
def _tested(tree: Definition) -> list[ast.AST]:
    tested: list[ast.AST] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare):
            sides = [node.left, *node.comparators]
            if not any(_is_structure(side) for side in sides):
                tested += sides
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", None) in _SEARCHES:
            tested += node.args[:1]
        elif isinstance(node, ast.MatchValue):
            tested.append(node.value)
        elif isinstance(node, ast.comprehension):
            tested.append(node.iter)
    return tested


def cues(function: FunctionType) -> set[str]:
    """The patterns, separators and tags by which the function takes a text apart."""
    tree, scope = definition(function), unwrapped(function).__globals__
    return {text for node in (_parted_by(tree) if tree else ()) for text in _texts(node, scope)}


@lru_cache(maxsize=4096)
def _parted_by(tree: Definition) -> list[ast.expr]:
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args)
    return [call.args[0] for call in calls if getattr(call.func, "attr", None) in _PARTINGS]


def _is_structure(node: ast.expr) -> bool:
    if isinstance(node, ast.Subscript):
        return text_of(node.slice) in _STRUCTURE
    return isinstance(node, ast.Attribute) and node.attr in _STRUCTURE


def _texts(node: ast.AST, scope: dict[str, Any]) -> list[str]:
    if isinstance(node, ast.Name):
        value = global_in(scope, node.id)
        items = value if isinstance(value, list | tuple | set | frozenset) else [value]
        return sorted(item for item in items if isinstance(item, str))[:50]
    return [text for item in getattr(node, "elts", [node]) if (text := text_of(item))]


def shared_writes(function: Any) -> frozenset[str]:
    """The names outside the function, such as a global list, that it puts data in."""
    tree = definition(function)
    return _shared_writes(tree, unwrapped(function).__code__) if tree else frozenset()


@lru_cache(maxsize=4096)
def _shared_writes(tree: Definition, code: CodeType) -> frozenset[str]:
    local = {*code.co_varnames, *code.co_cellvars} - {"self"}
    written: list[ast.expr] = []
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Global | ast.Nonlocal):
            names.update(node.names)
        elif isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
            written.append(node)
        elif isinstance(node, ast.Attribute) and node.attr in MUTATIONS:
            written.append(node.value)
    for target in written:
        path = re.findall(r"\w+", ast.unparse(target).partition("[")[0])
        if path and path[0] not in local:
            names.add(path[-1])
    return frozenset(names)
