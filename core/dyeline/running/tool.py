"""Puts a plain function on the seam."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, cast, get_args, overload

from attrs import evolve

from dyeline.errors import unknown
from dyeline.flows.finds import MARK
from dyeline.intercept.bodies import call_body
from dyeline.schemas.hints import function_tool
from dyeline.scope import current_seam
from dyeline.topology import Trait


@overload
def tool[F: Callable[..., Any]](function: F, /) -> F: ...
@overload
def tool[F: Callable[..., Any]](
    *, name: str | None = None, traits: Iterable[Trait] = ()
) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, name: str | None = None, traits: Iterable[Trait] = ()) -> Any:
    """Mark a function as a tool: runs record its calls, and experiments never run its body.

    `traits` add to the guessed ones. Outside a run the function behaves as it did.
    """
    if function is None:
        return lambda function: _marked(function, name, frozenset(traits))
    return _marked(function, name, frozenset(traits))


def _marked[F: Callable[..., Any]](function: F, name: str | None, traits: frozenset[Trait]) -> F:
    for trait in traits - set(get_args(Trait)):
        raise unknown("trait", trait, get_args(Trait))
    if hasattr(function, MARK) and not (name or traits):
        return function
    spec = evolve(function_tool(function), name=name or function.__name__, traits=traits)

    def call(*args: Any, **kwargs: Any) -> Any:
        return call_body(function, [spec], args, kwargs)

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    marked = wraps(function)(awaited if inspect.iscoroutinefunction(function) else call)
    vars(marked)[MARK] = spec
    if seam := current_seam():  # or a model could not be offered a tool that a run has just made
        seam.meet(marked)
    return cast(F, marked)
