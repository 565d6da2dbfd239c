"""Reads what Python puts off until it is used: lazy imports and annotations."""

import inspect
import sys
import types
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_LAZY = getattr(types, "LazyImportType", None)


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


if sys.version_info >= (3, 14):
    from annotationlib import Format, get_annotations

    def signature_of(function: Callable[..., Any]) -> inspect.Signature:
        """It works even if an annotation names what only a type checker sees."""
        return inspect.signature(function, annotation_format=Format.FORWARDREF)

    def annotations_of(obj: Any) -> dict[str, Any]:
        return get_annotations(obj, format=Format.FORWARDREF)

else:
    signature_of, annotations_of = inspect.signature, inspect.get_annotations
