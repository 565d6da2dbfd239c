"""Holds the functions behind an experiment's tools, by whatever route they are called.

A patch sees only the calls that go through the framework. A node can also call `tool.func(...)`, or
the plain function that a tool was made from, and no name can be rebound to catch that: the function
object is in closures and tables. So its code is exchanged for the length of the experiment.
"""

import inspect
from collections.abc import Callable, Mapping
from functools import cache, update_wrapper
from threading import RLock
from types import CodeType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary, ref

from attrs import define, field

from dyeline.intercept.lockdown import refuse_stray
from dyeline.scope import SCOPE, current_seam
from dyeline.source.deferred import signature_of
from dyeline.source.ownership import is_users
from dyeline.topology import Tool

_lock = RLock()
_held: WeakValueDictionary[int, "_Held"] = WeakValueDictionary()
"""By the function's id. Only the function keeps its entry alive, so one that a run made can go."""
_signatures: WeakKeyDictionary[object, inspect.Signature] = WeakKeyDictionary()


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    if type(function) is not FunctionType:
        return signature_of(function)
    if function not in _signatures:
        _signatures[function] = signature_of(function)
    return _signatures[function]


def named_arguments(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """A call's arguments by name. Raises TypeError as the call itself would."""
    signature = _signature(function)
    named = dict(signature.bind(*args, **kwargs).arguments)
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            named |= named.pop(name, {})
    return {name: value for name, value in named.items() if name not in ("self", "cls")}


def call_body(
    function: Callable[..., Any], tools: list[Tool], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Pass a direct call of the tools' function through the seam."""
    seam, inside = current_seam(), SCOPE.get().call
    if seam is None:
        refuse_stray(tools[0].origin)
        return function(*args, **kwargs)
    tool = next((tool for tool in tools if inside and inside.name == tool.name), tools[0])
    crossing = seam.tool(tool, named_arguments(function, args, kwargs))
    verb = crossing.arun if inspect.iscoroutinefunction(function) else crossing.run
    return verb(function, *args, **kwargs)


class Hold:
    """The functions that one experiment holds."""

    def __init__(self) -> None:
        self._held: WeakSet[_Held] = WeakSet()

    def add(self, tool: Tool) -> None:
        """Hold the tool's bodies. A library's functions have other callers, and are left alone."""
        bodies = [getattr(body, "__func__", body) for body in tool.bodies]
        functions = [body for body in bodies if isinstance(body, FunctionType) and is_users(body)]
        with _lock:
            for function in functions:
                key = id(function)
                held = _held.get(key) or _held.setdefault(key, _Held.take(function))
                held.tools[tool.name] = tool
                held.holders.add(self)
                self._held.add(held)

    def release(self) -> None:
        with _lock:
            for held in list(self._held):
                held.holders.discard(self)
                if not held.holders:
                    _held.pop(id(held.function)).give_back()
            self._held.clear()


@define(eq=False)
class _Held:
    function: Any
    real: Any
    tools: dict[str, Tool] = field(factory=dict)
    holders: set[Hold] = field(factory=set)

    @classmethod
    def take(cls, function: FunctionType) -> "_Held":
        code = function.__code__
        real = FunctionType(
            code, function.__globals__, None, function.__defaults__, function.__closure__
        )
        real.__kwdefaults__ = function.__kwdefaults__
        update_wrapper(real, function)
        real.__dict__ = dict(vars(function))
        held = cls(function, real)
        relay = _relay(len(code.co_freevars), bool(code.co_flags & inspect.CO_COROUTINE))
        # The collector does not look into code, so a strong reference there would never go.
        constants = tuple(ref(held) if one == "held" else one for one in relay.co_consts)
        vars(function)["__dyeline_held__"] = held
        vars(function)["__wrapped__"] = real  # keeps its signature and source readable
        held.function.__code__ = relay.replace(co_consts=constants, co_name=code.co_name)
        return held

    def give_back(self) -> None:
        self.function.__code__ = self.real.__code__
        self.function.__dict__ = dict(vars(self.real))

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return call_body(self.real, list(self.tools.values()), args, kwargs)


@cache
def _relay(cells: int, awaited: bool) -> CodeType:
    """Code that passes a call on to its constant "held". It must close over as many cells."""
    names = "".join(f"cell{number}, " for number in range(cells))
    source = f"""
def outer({names}):
    {"async " * awaited}def relay(*args, **kwargs):
        return {"await" * awaited} "held".__call__().call(args, kwargs)
        ({names})
    return relay
"""
    scope: dict[str, Any] = {}
    exec(compile(source, "<dyeline>", "exec"), scope)  # noqa: S102 (the text above, and no input)
    code: CodeType = scope["outer"](*[None] * cells).__code__
    return code
