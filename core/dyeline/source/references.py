"""Finds what a piece of code refers to, through its closures, globals and attributes."""

import inspect
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from dyeline.source.deferred import global_in
from dyeline.source.imports import codes_in, imported_by
from dyeline.source.ownership import is_users, is_users_code
from dyeline.values import COLLECTIONS, MAPPINGS

MAX_ITEMS = 20_000
"""Nothing is looked for past this many items of one container."""
_ATOMS = {str, bytes, int, float, bool, type(None)}
_CONTAINERS = (*MAPPINGS, *COLLECTIONS)

Parts = Callable[[object], Iterable[object] | None]
Names = frozenset[str]


def references(root: object, parts: Parts) -> Iterator[object]:
    """Every object that `root` leads to, itself included, each once.

    The user's functions are followed into all that they name, and the user's objects into the
    attributes that those functions name, and into the methods that their callers name. A library's
    object is followed only into what `parts` gives for it, and a library's function only into its
    closure. No property is run.
    """
    found: dict[object, object] = {}
    closed: set[object] = set()
    owners: dict[object, list[object]] = {}  # for a function: what it may return to its caller
    opened: set[tuple[object, Names]] = set()
    queue: deque[tuple[Any, Names]] = deque([(root, frozenset())])
    while queue:
        obj, names = queue.popleft()
        if type(obj) in _ATOMS:
            continue
        # A method is bound anew each time that it is looked up.
        key = (id(obj.__self__), id(obj.__func__)) if type(obj) is MethodType else id(obj)
        if key not in found:
            found[key] = obj
            yield obj
            if (given := None if type(obj) in _CONTAINERS else parts(obj)) is not None:
                queue.extend((item, names) for item in given)
                closed.add(key)
            elif isinstance(obj, FunctionType | MethodType):
                function = inspect.unwrap(getattr(obj, "__func__", obj))
                inner = names_in(function.__code__) if is_users_code(function) else names
                named = [item for item in _named_by(obj) if type(item) not in _ATOMS]
                queue.extend((item, inner) for item in named)
                owners[key] = [item for item in named if not _is_code(item) and is_users(item)]
                closed.add(key)
        if (key not in closed or owners.get(key)) and (key, names) not in opened:
            opened.add((key, names))
            inside = _methods(owners[key], names) if key in closed else _inside(obj, names)
            queue.extend((item, names) for item in inside)


def functions_behind(code: object) -> list[FunctionType]:
    """The user's functions that `code` is or leads to."""
    found = references(code, lambda _obj: None)
    return [one for one in found if isinstance(one, FunctionType) and is_users_code(one)]


def names_behind(code: object) -> set[str]:
    return {name for function in functions_behind(code) for name in names_in(function.__code__)}


@lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    """The globals, attributes and imports that the code and its inner functions name."""
    return frozenset(name for one in codes_in(code) for name in one.co_names)


def _named_by(function: FunctionType | MethodType) -> Iterator[object]:
    if isinstance(function, MethodType):
        yield from (function.__func__, function.__self__)
        return
    yield vars(function).get("__wrapped__")
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            yield cell.cell_contents
    if is_users_code(function):
        for name in sorted(names_in(function.__code__)):
            yield global_in(function.__globals__, name)
        for name in imported_by(function):
            if name in sys.modules and is_users(sys.modules[name]):
                yield sys.modules[name]
        yield from function.__defaults__ or ()
        yield from (function.__kwdefaults__ or {}).values()


def _is_code(obj: object) -> bool:
    return isinstance(obj, FunctionType | MethodType)


def _methods(owners: list[object], names: Names) -> Iterator[object]:
    return filter(_is_code, (attribute(owner, name) for owner in owners for name in sorted(names)))


def _inside(obj: Any, names: Names) -> Iterable[object]:
    if isinstance(obj, partial):
        return [obj.func, *obj.args, *obj.keywords.values()]
    if isinstance(obj, _CONTAINERS):
        return list(islice(obj.values() if isinstance(obj, MAPPINGS) else obj, MAX_ITEMS))
    if is_users(obj):
        return [attribute(obj, name) for name in sorted({*names, "__init__", "__call__"})]
    if isinstance(obj, type | ModuleType):
        return ()
    return [inspect.getattr_static(obj, "__wrapped__", None)]


def attribute(owner: Any, name: str) -> object:
    """An attribute as the code would see it, with a property as the method that computes it."""
    if isinstance(owner, ModuleType):
        return global_in(vars(owner), name)
    value = inspect.getattr_static(owner, name, None)
    if inspect.ismemberdescriptor(value) and not isinstance(owner, type):
        return getattr(owner, name, None)
    if value is not inspect.getattr_static(
        owner if isinstance(owner, type) else type(owner), name, None
    ):
        return value
    if isinstance(value, property):
        value = value.fget
    if isinstance(value, staticmethod | classmethod):
        value = value.__func__
    if name == "__init__" and not isinstance(owner, type):
        return None
    if isinstance(value, FunctionType):
        return MethodType(value, owner) if is_users(value) else None
    return value if is_users(value) or not inspect.isroutine(value) else None
