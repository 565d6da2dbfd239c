"""What dyeline raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class DyelineError(Exception):
    """Bad usage or input. The message says what happened and what to do."""


class Stopped(BaseException):
    """Ends a run from the inside. Not an `Exception`, so that retry code lets it through."""


def unknown(what: str, name: str, known: Iterable[str]) -> DyelineError:
    """The error for a name that is not among the known ones, with the nearest of them."""
    names = sorted(known)
    if nearest := get_close_matches(name, names, n=3):
        hint = f"Did you mean {' or '.join(map(repr, nearest))}?"
    elif names:
        hint = f"Known: {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"
    else:
        hint = "None is known."
    return DyelineError(f"There is no {what} named {name!r}. {hint}")


def explain(error: BaseException) -> str:
    """An exception as text. A group stands for its first member."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"{type(error).__name__}: {error}".removesuffix(": ")
