"""Turns any value into plain JSON, and plain JSON back into a typed value."""

import builtins
import dataclasses
import json
import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from types import MappingProxyType, UnionType
from typing import Any, Union, get_args, get_origin
from uuid import UUID

import attrs
from cattrs import Converter
from cattrs.fns import identity
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

MAX_DEPTH = 64
_ATOMS = {str, int, bool, type(None)}
COLLECTIONS = (list, tuple, set, frozenset)
MAPPINGS: tuple[Any, ...] = (dict, MappingProxyType, getattr(builtins, "frozendict", dict))
"""Python has the last from 3.15."""


def plain(value: Any, _path: tuple[int, ...] = ()) -> Any:
    """A copy of the value in JSON's types. What has no such form becomes a marked stand-in."""
    if type(value) in _ATOMS:
        return value
    if id(value) in _path or len(_path) > MAX_DEPTH:
        return {"$unserialisable": type(value).__name__, "repr": "..."}
    path = (*_path, id(value))
    try:
        if type(value) is dict or (type(value) is not list and isinstance(value, Mapping)):
            return {
                key if type(key) is str else str(plain(key, path)): (
                    item if type(item) in _ATOMS else plain(item, path)
                )
                for key, item in value.items()
            }
        if isinstance(value, COLLECTIONS):
            return [plain(item, path) for item in value]
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(value)
        return plain(_simpler(value), path)
    except Exception:  # a user's object may fail in any way, and their run must go on
        stand_in = {"$unserialisable": type(value).__name__, "repr": object.__repr__(value)}
        with suppress(Exception):
            stand_in["repr"] = repr(value)
            stand_in |= {"str": str(value)} if str(value) != repr(value) else {}
        return stand_in


def _simpler(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str | PurePath | UUID | Decimal):
        return "".join(str(value))  # join gives an exact str, even for a subclass
    if isinstance(value, int):
        return int(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if dataclasses.is_dataclass(value):
        return {part.name: getattr(value, part.name) for part in dataclasses.fields(value)}
    if attrs.has(type(value)):
        return attrs.asdict(value, recurse=False)
    return value.model_dump(by_alias=True, warnings=False)


def json_or_text(text: str) -> Any:
    try:
        return plain(json.loads(text))
    except (ValueError, RecursionError):
        return text


def typed(value: Any, hint: Any) -> Any:
    """The plain value as the type `hint`. It stays as it is where it does not fit."""
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    if type(value) in options or hint in (Any, str):
        return value
    for option in options:
        if option is not str and not (isinstance(value, str) and get_origin(option)):
            with suppress(Exception):
                return _users.structure(value, option)
    return value


_users = Converter()
_users.register_structure_hook_func(
    lambda hint: hasattr(hint, "model_validate"), lambda value, hint: hint.model_validate(value)
)
_users.register_structure_hook_func(
    lambda hint: hint in (date, datetime, time), lambda value, hint: hint.fromisoformat(value)
)
_users.register_structure_hook_func(
    lambda hint: hint in (UUID, Decimal), lambda value, hint: hint(str(value))
)


def _stored_fields(cls: Any) -> dict[str, Any]:
    return {
        part.name: override(omit=True) for part in attrs.fields(cls) if "local" in part.metadata
    }


def _is_plain(hint: Any) -> bool:
    """Whatever is typed Any in dyeline's values is plain already."""
    return hint in (Any, Mapping[str, Any], str | None, int | None, float | None)


def converter(*terse: type) -> Converter:
    """The documents of the `terse` classes leave out each field that has its default."""
    made = Converter(
        unstruct_collection_overrides={frozenset: sorted, tuple: list}, detailed_validation=False
    )

    def as_dict(cls: Any) -> Any:
        return make_dict_unstructure_fn(
            cls, made, _cattrs_omit_if_default=cls in terse, **_stored_fields(cls)
        )

    def as_list(hint: Any) -> Any:
        each = made.get_unstructure_hook(get_args(hint)[0])
        return lambda items: [each(item) for item in items]

    made.register_unstructure_hook_factory(attrs.has, as_dict)
    made.register_unstructure_hook_factory(lambda hint: get_args(hint)[1:] == (...,), as_list)
    made.register_unstructure_hook_func(_is_plain, identity)  # for which cattrs makes no call
    made.register_structure_hook_factory(
        attrs.has, lambda cls, owner: make_dict_structure_fn(cls, owner, **_stored_fields(cls))
    )
    return made


documents = converter()
"""Converts dyeline's own values to and from their JSON documents."""
