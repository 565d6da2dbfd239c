"""Notes the Python types that plain JSON loses, so that a recorded result can be given back as it was.

A sketch is None for JSON's own types, and otherwise `[type, inner]`: the class as `module:name`, and
the sketches of the items or fields that need one, by position or name.
"""

import dataclasses
import sys
from collections.abc import Mapping
from enum import Enum
from functools import reduce
from typing import Any

import attrs

from dyeline.values import COLLECTIONS, MAPPINGS, MAX_DEPTH, plain, typed

_SCALARS = (str, int, float, bool, type(None))
_COLLECTIONS = {f"builtins:{cls.__name__}": cls for cls in COLLECTIONS}
_MAPPINGS = {f"builtins:{cls.__name__}": cls for cls in MAPPINGS}
_SIMPLE = ("datetime:", "decimal:", "pathlib", "uuid:")


def sketch(value: Any, _path: tuple[int, ...] = ()) -> Any:
    cls = type(value)
    if cls in _SCALARS or id(value) in _path or len(_path) > MAX_DEPTH:
        return None
    if isinstance(value, Mapping):
        parts = {str(plain(key)): item for key, item in value.items()}
    elif isinstance(value, COLLECTIONS):
        parts = {str(position): item for position, item in enumerate(value)}
    else:
        parts = {name: getattr(value, name, None) for name in _fields(cls)}
    inner = {key: one for key, item in parts.items() if (one := sketch(item, (*_path, id(value))))}
    if cls is dict and value and all(type(key) is int for key in value):
        return ["int keys", inner]
    return (
        [f"{cls.__module__}:{cls.__qualname__}", inner]
        if inner or cls not in (list, dict)
        else None
    )


def revive(value: Any, drawn: Any) -> Any:
    """The value in its sketched types. Raises LookupError if one of them is not at hand.

    Nothing is imported, and only classes that hold data are built, since a recording is only a file.
    """
    if drawn is None:
        return value
    name, inner = drawn
    if isinstance(value, dict) and "$unserialisable" in value:
        return StandIn(value["repr"], value.get("str") or value["repr"])
    if isinstance(value, list):
        items = [revive(item, inner.get(str(place))) for place, item in enumerate(value)]
        return _COLLECTIONS[name](items) if name in _COLLECTIONS else _built(name, items)
    if isinstance(value, dict):
        parts = {key: revive(item, inner.get(key)) for key, item in value.items()}
        if name == "int keys":
            return {int(key): item for key, item in parts.items()}
        return _MAPPINGS[name](parts) if name in _MAPPINGS else _built(name, parts)
    return _built(name, value)


@attrs.frozen(repr=False)
class StandIn:
    """Takes the place of an object that could not be stored, and prints as it did."""

    _repr: str
    _str: str

    def __repr__(self) -> str:
        return self._repr

    def __str__(self) -> str:
        return self._str


def _fields(cls: type) -> list[str]:
    if dataclasses.is_dataclass(cls):
        return [one.name for one in dataclasses.fields(cls)]
    return list(attrs.fields_dict(cls)) if attrs.has(cls) else []


def _built(name: str, value: Any) -> Any:
    module, _, path = name.partition(":")
    try:
        cls: Any = reduce(getattr, path.split("."), sys.modules[module])
        if not isinstance(cls, type):
            raise TypeError(name)
        if _fields(cls):
            return cls(**value)
        if issubclass(cls, tuple) and hasattr(cls, "_fields"):
            return cls(*value)
        is_data = (
            issubclass(cls, Enum) or hasattr(cls, "model_validate") or name.startswith(_SIMPLE)
        )
        if is_data and isinstance(built := typed(value, cls), cls):
            return built
    except Exception as error:
        raise LookupError(name) from error
    raise LookupError(name)
