"""Reads what Python puts off until it is used: imports and annotations."""

import dis
import inspect
import sys
import types
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import resolve_name
from types import CodeType, FunctionType
from typing import Any

_LAZY = getattr(types, "LazyImportType", None)
_IMPORT = dis.opmap["IMPORT_NAME"]


def global_in(scope: dict[str, Any], name: str) -> Any:
    """A module's global, or None. A lazy import is carried out, as a plain one would have been."""
    if type(scope.get(name)) is _LAZY:
        with suppress(Exception):  # the code meets this error itself, if it ever gets there
            scope[name] = scope[name].resolve()
    elif name not in scope and "__path__" in scope:
        module = f"{scope['__name__']}.{name}"
        if module in getattr(sys, "lazy_modules", ()):  # after `lazy import package.module`
            with suppress(Exception):
                __import__(module)
    return scope.get(name)


def imported_by(function: FunctionType) -> tuple[str, ...]:
    """The modules that the function and its inner ones may import when they run."""
    return _imports_in(function.__code__, function.__globals__.get("__package__"))


@lru_cache(maxsize=4096)
def _imports_in(code: CodeType, package: str | None) -> tuple[str, ...]:
    inner = (_imports_in(one, package) for one in code.co_consts if isinstance(one, CodeType))
    own = _imports(code, package) if _IMPORT in code.co_code[::2] else ()
    return (*own, *(name for names in inner for name in names))


def _imports(code: CodeType, package: str | None) -> Iterator[str]:
    steps = [step for step in dis.get_instructions(code) if step.opcode != dis.EXTENDED_ARG]
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opcode == _IMPORT:
            with suppress(ImportError):  # a relative import outside a package
                module = resolve_name("." * level.argval + step.argval, package)
                yield from (module, *(f"{module}.{name}" for name in members.argval or ()))


if sys.version_info >= (3, 14):
    from annotationlib import Format, get_annotations

    def signature_of(function: Callable[..., Any]) -> inspect.Signature:
        """It works even if an annotation names what only a type checker sees."""
        return inspect.signature(function, annotation_format=Format.FORWARDREF)

    def annotations_of(obj: Any) -> dict[str, Any]:
        return get_annotations(obj, format=Format.FORWARDREF)

else:
    signature_of, annotations_of = inspect.signature, inspect.get_annotations
