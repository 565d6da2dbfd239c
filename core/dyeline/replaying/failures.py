"""Raises a recorded error again, as the type that it had."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from dyeline.errors import explain


def revived_error(recorded: str) -> Exception:
    """`recorded` is "Type: message". Only a class that is loaded already is used."""
    name, _, message = recorded.partition(": ")
    classes = [
        cls for cls in _family(Exception) if cls.__name__ == name and not hasattr(cls, "revived")
    ]
    base = classes[0] if classes else Exception
    arguments: list[Any] = [message] if message else []
    if base is KeyError:  # its text is the repr of the key
        with suppress(ValueError, SyntaxError):
            arguments = [ast.literal_eval(message)]
    with suppress(Exception):
        if explain(error := base(*arguments)) == recorded:
            return error
    # The class needs more than a message. One that `except` cannot tell from it will do.
    with suppress(TypeError):
        return _look_alike(name, base, message)
    return _look_alike(name, Exception, message)  # some classes cannot be subclassed


def _look_alike(name: str, base: type[Exception], message: str) -> Exception:
    members = {"revived": True, "__str__": lambda _: message, "__init__": Exception.__init__}
    cls: type[Exception] = type(name, (base,), members)
    return cls(message)


def _family(cls: type[Exception]) -> Iterator[type[Exception]]:
    yield cls
    for subclass in type.__subclasses__(cls):
        yield from _family(subclass)
