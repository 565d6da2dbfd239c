"""Raises a recorded error again, as the type that it had."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from dyeline.errors import explain
from dyeline.policy import Failure
from dyeline.trace import Step


def recorded_failure(step: Step) -> Failure:
    error = revived_error(step.error or "Error")
    vars(error).update({**(step.extra or {}), **vars(error)})
    was_cancelled = (step.error or "").partition(":")[0] in ("CancelledError", "Cancelled")
    return Failure(error, (step.seconds or 0.0) + 1 if was_cancelled else 0.0)


def revived_error(recorded: str) -> Exception:
    """`recorded` is "Type: message". Only a class that is loaded already is used."""
    name, _, message = recorded.partition(": ")
    classes = [
        cls for cls in _family(Exception) if cls.__name__ == name and not hasattr(cls, "revived")
    ]
    # A subclass of the same name is caught wherever either one is.
    base = [cls for cls in classes if issubclass(cls, classes[0])][-1] if classes else Exception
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
