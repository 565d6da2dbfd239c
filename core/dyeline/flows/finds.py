"""What a node's or a tool's code refers to, sorted by its meaning for the map."""

import re
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from types import FunctionType, MethodType, ModuleType

from attrs import define, field

from dyeline.flows.traits import (
    PURE_PACKAGES,
    acts_past_the_fence,
    may_act,
    may_read,
    reads_outside,
)
from dyeline.registry import registry
from dyeline.schemas.examples import carries_text
from dyeline.schemas.hints import function_tool, result_schema
from dyeline.source.imports import imported_by
from dyeline.source.ownership import is_users, is_users_code
from dyeline.source.references import names_in, references
from dyeline.source.syntax import cues, keywords, shared_writes
from dyeline.topology import Edge, Gap, Tool, Topology

MARK = "__dyeline_tool__"
"""The attribute in which `@dyeline.tool` leaves a function's `Tool`."""
_CALLS = {"invoke", "ainvoke"}


@define
class Finds:
    tools: list[Tool] = field(factory=list)
    passive: set[str] = field(factory=set)
    agents: list[tuple[object, Topology]] = field(factory=list)
    gaps: list[Gap] = field(factory=list)
    functions: list[FunctionType] = field(factory=list)
    """The user's own."""
    others: list[object] = field(factory=list)

    def keywords(self) -> set[str]:
        return {word for function in self.functions for word in keywords(function)}

    def cues(self) -> set[str]:
        patterns = (obj.pattern for obj in self.others if isinstance(obj, re.Pattern))
        found = {cue for function in self.functions for cue in cues(function)}
        return found | {pattern for pattern in patterns if isinstance(pattern, str)}

    def names_read(self) -> set[str]:
        return {
            name
            for function in self.functions
            for name in {*names_in(function.__code__), *function.__code__.co_freevars}
            - shared_writes(function)
        }

    def not_imported(self) -> set[str]:
        """The modules that this code imports only when it runs, and that may be the user's."""
        names = {name for function in self.functions for name in imported_by(function)}
        return set(filter(_may_be_users, names - sys.modules.keys()))

    def dispatches(self) -> bool:
        """Whether this code carries out the calls that a model asked for."""
        return any(map(_reads_calls, self.functions))

    def plain_functions(self) -> dict[str, FunctionType]:
        return {one.__name__: one for one in self.functions if not _reads_calls(one)}

    def acting_functions(self, *, sources: frozenset[str] | None, first: int) -> list[FunctionType]:
        """The plain functions in here that leave marks or bring text in, though they are no tools.

        If `sources` are given, no other function is taken for one.
        """
        acting: list[FunctionType] = []
        inside: set[FunctionType] = set()
        for function in self.functions[first:]:
            name = function.__name__
            reads = (
                (sources is None or name in sources) and may_read(name) and _gives_text(function)
            )
            if function in inside or not (reads or may_act(name)):
                continue
            own = search(function, ())
            names = {name for one in own.functions for name in names_in(one.__code__)}
            packages = set(map(_package, own.others))
            frameworks = {name for kind in registry().frameworks for name in kind.packages}
            is_plain = not (own.tools or own.agents or packages & frameworks or names & _CALLS)
            if is_plain and (reads_outside if reads else acts_past_the_fence)(names, packages):
                acting.append(function)
                inside.update(own.functions)
        return acting

    def is_pure(self) -> bool:
        """Whether the code uses nothing but agent frameworks and harmless libraries."""
        harmless = PURE_PACKAGES.union(*(one.packages for one in registry().frameworks))
        return not any("open" in names_in(one.__code__) for one in self.functions) and all(
            _package(obj) in harmless or is_users(obj) for obj in self.others
        )


def search(code: object, skipped: Sequence[object]) -> Finds:
    """`skipped` holds the agents and tools that this code is itself a part of."""
    finds = Finds()

    def parts(obj: object) -> Iterable[object] | None:
        if isinstance(obj, Tool | Topology | Edge | Gap):
            return ()
        given = _parts(obj)
        if given is not None and any(obj is one for one in skipped):
            return ()
        finds.agents += [(obj, one) for one in given or () if isinstance(one, Topology)]
        return given

    for obj in references(code, parts):
        if isinstance(obj, Tool):
            finds.tools.append(obj)
        elif isinstance(obj, Edge):
            finds.passive.add(obj.target)
        elif isinstance(obj, Gap):
            finds.gaps.append(obj)
        elif not is_users_code(obj):
            finds.others.append(obj)
        elif isinstance(obj, FunctionType):
            finds.functions.append(obj)
    return finds


def is_whole_agent(obj: object) -> bool:
    return any(isinstance(part, Topology) for part in _parts(obj) or ())


def is_built_around(agent: object, part: object) -> bool:
    def opened(obj: object) -> Iterable[object] | None:
        if isinstance(obj, Topology):
            return [*obj.tools, *(code for node in obj.nodes for code in (node.body, node.router))]
        return obj.bodies if isinstance(obj, Tool) else _parts(obj)

    return any(obj is part for obj in references(agent, opened))


def _parts(obj: object) -> list[object] | None:
    if isinstance(obj, FunctionType):
        return [vars(obj)[MARK]] if MARK in vars(obj) else None
    given = None if isinstance(obj, MethodType) else registry().hook.dyeline_parts(obj=obj)
    return None if given is None else list(given)


def _may_be_users(module: str) -> bool:
    package = module.partition(".")[0]
    if package in sys.modules:
        return is_users(sys.modules[package])
    return package not in sys.stdlib_module_names


def _gives_text(function: FunctionType) -> bool:
    return carries_text(result_schema(function_tool(function)))


def _reads_calls(function: FunctionType) -> bool:
    code = function.__code__
    return not {"tool_calls", "calls"}.isdisjoint(names_in(code) - function.__globals__.keys()) or (
        "tool_calls" in code.co_consts
    )


def _package(obj: object) -> str:
    if isinstance(obj, partial | MethodType):
        return "builtins"  # what it holds is found on its own
    if isinstance(obj, ModuleType):
        return obj.__name__.partition(".")[0]
    named = obj if isinstance(obj, type | FunctionType | type(sys.exit)) else type(obj)
    return str(named.__module__).partition(".")[0]
