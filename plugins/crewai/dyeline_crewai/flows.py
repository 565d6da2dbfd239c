"""The map of a Flow. Each of its methods is a node."""

import ast
from collections.abc import Iterator
from inspect import getattr_static
from typing import Any

from crewai.flow.flow_wrappers import FlowMethod
from crewai.flow.runtime import Flow, _iter_condition_events

from dyeline import Edge, Gap, Node, Topology, kit
from dyeline_crewai.crews import Piece, joined


def _function(flow: Any, name: str) -> Any:
    member = getattr_static(flow, name, None)
    is_step = isinstance(member, FlowMethod)
    return kit.unwrapped(member.unwrap() if is_step else kit.attribute(flow, name))


def _code(flow: Any, name: str) -> list[object]:
    """A method, and all that it names on `self`: the search would stop at the Flow itself."""
    found: dict[str, object] = {}
    pending = [name]
    while pending:
        if (name := pending.pop()) not in found:
            member = found[name] = _function(flow, name)
            if kit.is_users_code(member):
                pending += kit.names_in(member.__code__)
    return [member for member in found.values() if member is not None]


def _is_state(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == "state"


def _keys(function: Any) -> Iterator[tuple[str, bool]]:
    """Each state key that a method names, and whether it assigns to it."""
    tree = kit.definition(function)
    for node in ast.walk(tree) if tree else ():
        key = None
        if isinstance(node, ast.Attribute) and _is_state(node.value) and node.attr != "get":
            key = node.attr
        elif isinstance(node, ast.Subscript) and _is_state(node.value):
            key = kit.text_of(node.slice)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(".state.get"):
            key = kit.text_of(node.args[0])
        if key:
            yield key, isinstance(getattr(node, "ctx", None), ast.Store)


def open_inputs(flow: Any, *, again: bool) -> list[str]:
    """The text fields of the state that the Flow reads before it has a value for them.

    On a later turn, one that a method assigns holds what the Flow has kept, and is left alone.
    """
    keys = [key for name in flow._definition.methods for key in _keys(_function(flow, name))]
    starts = [key for name in flow._start_method_names() for key in _keys(_function(flow, name))]
    assigned = {key for key, stored in keys if stored}
    state = flow.state

    def is_open(key: str) -> bool:
        if isinstance(state, dict):
            return not hasattr(state, key) and key not in state
        field = type(state).model_fields.get(key)
        return bool(field and field.annotation in (str, str | None) and not getattr(state, key))

    def read(found: list[tuple[str, bool]], but: set[str]) -> list[str]:
        return [key for key, _ in found if key not in but and is_open(key)]

    own = assigned if again else {key for key, stored in starts if stored}
    return read(starts, assigned) or read(keys, assigned) or read(starts, own)


def describe_flow(flow: Any) -> Topology:
    built = isinstance(flow, Flow)
    methods = (flow._definition if built else flow.flow_definition()).methods
    pieces: list[Piece] = []
    for name, method in methods.items():
        function = _function(flow, name)
        keys = list(_keys(function))
        pieces.append(
            Node(
                name,
                "router" if method.router else "worker",
                reads=tuple({key: None for key, stored in keys if not stored}),
                writes=tuple({key: None for key, stored in keys if stored}),
                guards=("human_feedback",) * bool(method.human_feedback),
                body=_code(flow, name),
            )
        )
        if function is None:
            what = (
                f"The step {name} is declared, not written, so its tools are seen only if it runs."
            )
            pieces.append(Gap(what, "Write the Flow as a class.", hides=True))
        condition = method.listen or (None if isinstance(method.start, bool) else method.start)
        for event in _iter_condition_events(condition) if condition else ():
            if event in methods:
                pieces.append(Edge("delegates_to", event, name))
            pieces += [
                Edge("delegates_to", router, name, conditional=True, branch_label=event)
                for router, other in methods.items()
                if _may_emit(other, _function(flow, router), event, event in methods)
            ]
    return joined(pieces, [name for name, method in methods.items() if method.start])


def _may_emit(method: Any, function: Any, event: str, is_method: bool) -> bool:
    if method.human_feedback and method.human_feedback.emit:
        return event in method.human_feedback.emit
    if not method.router:
        return False
    tree = kit.definition(function)
    labels = [kit.text_of(value) for value in kit.returned(tree)] if tree else [None]
    # A router that computes its label can lead to any listener.
    return event in labels or (None in labels and not is_method)
