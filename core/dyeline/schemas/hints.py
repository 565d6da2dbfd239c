"""The JSON schema of a Python type, or of what a function takes and returns."""

import ast
import dataclasses
import inspect
import typing
from collections import abc
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin
from uuid import UUID

import attrs

from dyeline.schemas.examples import carries_text
from dyeline.source.deferred import annotations_of, signature_of
from dyeline.source.ownership import unwrapped
from dyeline.source.syntax import definition, returned, text_of
from dyeline.topology import Schema, Tool

_SIMPLE: dict[Any, Schema] = {
    str: {"type": "string"},
    bytes: {"type": "string"},
    Path: {"type": "string"},
    int: {"type": "integer"},
    float: {"type": "number"},
    Decimal: {"type": "number"},
    bool: {"type": "boolean"},
    None: {"type": "null"},
    type(None): {"type": "null"},
    date: {"type": "string", "format": "date"},
    datetime: {"type": "string", "format": "date-time"},
    time: {"type": "string", "format": "time"},
    UUID: {"type": "string", "format": "uuid"},
}


def hints_of(obj: Any) -> dict[str, Any]:
    """The annotations that can be resolved. One that cannot does not take the others with it."""
    with suppress(Exception):
        return typing.get_type_hints(obj)
    scope = getattr(obj, "__globals__", {})
    hints: dict[str, Any] = {}
    for name, hint in (annotations_of(obj) if callable(obj) else {}).items():
        with suppress(Exception):
            holder = type("Holder", (), {"__annotations__": {name: hint}})
            hints |= typing.get_type_hints(holder, scope)
    return hints


def return_type(function: Any) -> Any:
    return hints_of(unwrapped(function)).get("return", Any)


def schema_of(hint: Any, _outer: tuple[Any, ...] = ()) -> Schema:
    """An empty schema stands for a type that could be anything."""
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin is Annotated or origin in (typing.Required, typing.NotRequired):
        return schema_of(arguments[0], _outer)
    if isinstance(origin, typing.TypeAliasType) and hint not in _outer:
        with suppress(NameError):  # it names what only a type checker sees
            return schema_of(origin.__value__, (*_outer, hint))
    if origin is Literal:
        return {"enum": list(arguments)}
    if hint in _outer:
        return {"type": "null"}
    outer = (*_outer, hint)
    inner = [schema_of(argument, outer) for argument in arguments if argument is not ...]
    if origin in (Union, UnionType):
        return {"anyOf": inner}
    if origin in _SIMPLE:
        return _SIMPLE[origin]
    if not isinstance(origin, type) or origin is Any:
        return {}
    if issubclass(origin, Enum):
        return {"enum": [member.value for member in origin]}
    if hasattr(origin, "model_json_schema"):
        with suppress(Exception):  # it holds a type that pydantic has no schema for
            return dict(origin.model_json_schema())
    elif dataclasses.is_dataclass(origin) or attrs.has(origin) or hasattr(origin, "__total__"):
        fields = {name: schema_of(part, outer) for name, part in hints_of(origin).items()}
        return {"type": "object", "properties": fields, "required": list(fields)}
    elif issubclass(origin, abc.Mapping):
        return {"type": "object", "additionalProperties": inner[1] if inner else {}}
    elif origin is tuple and arguments and ... not in arguments:
        return {"type": "array", "prefixItems": inner}
    elif issubclass(origin, abc.Iterable):
        return {"type": "array", "items": inner[0] if inner else {}}
    return {}


def parameters_of(function: Any) -> Schema:
    hints = hints_of(unwrapped(function))
    named = [
        parameter
        for parameter in signature_of(function).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    return {
        "type": "object",
        "properties": {p.name: schema_of(hints.get(p.name, Any)) for p in named},
        "required": [p.name for p in named if p.default is p.empty],
    }


def function_tool(function: Any) -> Tool:
    """A plain function as a tool."""
    return Tool(
        function.__name__,
        inspect.getdoc(function) or "",
        parameters_of(function),
        fix=f"Check the arguments, or ask a person, before your code calls {function.__name__}.",
        returns=return_type(function),
        bodies=(function,),
        origin=function,
    )


def result_schema(tool: Tool) -> Schema:
    """What the tool returns. Where its type says little, the literal that it returns says more."""
    schema = schema_of(tool.returns)
    vague = not any(schema.get(key) for key in ("properties", "prefixItems", "anyOf", "enum"))
    items = schema.get("items", {})
    if vague and schema.get("type") in (None, "object", "array") and set(items) <= _BARE:
        trees = (tree for body in tool.bodies if (tree := definition(body)))
        shapes = [_shape(value) for tree in trees for value in returned(tree)]
        shapes = [s for s in shapes if s.get("type") in ("object", "array") and len(s) > 1]
        if fitting := [s for s in shapes if schema.get("type") in (None, s["type"])]:
            shape = max(fitting, key=lambda shape: (carries_text(shape), len(str(shape))))
            # A literal may be only the answer for "nothing found", and must not rule out text.
            if carries_text(shape):
                return shape
            if shape["type"] == "object":
                fields = {"content": {"type": "string"}, **shape["properties"]}
                return {"type": "object", "properties": fields, "required": list(fields)}
    return schema


_BARE = {"type", "additionalProperties"}


def _shape(node: ast.expr) -> Schema:
    if isinstance(node, ast.Dict):
        pairs = zip(map(text_of, node.keys), node.values, strict=True)
        fields = {key: _shape(value) for key, value in pairs if key}
        return {"type": "object", "properties": fields, "required": list(fields)}
    if isinstance(node, ast.Tuple):
        return {"type": "array", "prefixItems": [_shape(item) for item in node.elts]}
    if isinstance(node, ast.List) and node.elts:
        return {"type": "array", "items": _shape(node.elts[0])}
    if isinstance(node, ast.ListComp):
        return {"type": "array", "items": _shape(node.elt)}
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return {"const": node.value}
    return {}
