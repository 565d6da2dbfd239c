"""The deps of an agent that is a target by itself: from the input, or else made up."""

import dataclasses
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.errors import PydanticUserError

from dyeline import DyelineError
from dyeline.kit import hints_of, sample, schema_of, typed

MADE_UP: ContextVar[bool] = ContextVar("dyeline_pydantic_ai.made_up", default=False)
_ADVICE = "Give it with --input, or name as the target a function that passes `deps`."


def deps_for(hint: Any, given: Mapping[str, Any], *, invent: bool) -> tuple[Any, bool]:
    """The deps, and whether the input left any part of them open."""
    fields = _fields(hint)
    value = given["deps"] if given.keys() == {"deps"} and "deps" not in fields else dict(given)
    if not given and hint in (object, Any, None, type(None)):
        return None, False
    if not (fields and isinstance(value, dict)):
        if given:
            return _checked(value, hint, "deps"), False
        if not invent and type(None) not in get_args(hint):
            raise DyelineError(f"The agent needs `deps`. {_ADVICE}")
        return _invented(hint) if invent else None, True
    if unknown := value.keys() - fields.keys():
        raise DyelineError(
            f"{hint.__name__} has no field {min(unknown)!r}. It has: {', '.join(fields)}."
        )
    hints = hints_of(hint)
    values = {key: _checked(item, hints.get(key, Any), key) for key, item in value.items()}
    for key in (key for key, required in fields.items() if required and key not in values):
        if not invent:
            raise DyelineError(f"The agent's deps need `{key}`. {_ADVICE}")
        values[key] = _invented(hints.get(key, Any))
    build = hint.model_construct if issubclass(hint, BaseModel) else hint
    return build(**values), value.keys() != fields.keys()


def _fields(hint: Any) -> dict[str, bool]:
    """Each field, and whether it is required."""
    if not isinstance(hint, type):
        return {}
    if issubclass(hint, BaseModel):
        return {name: field.is_required() for name, field in hint.model_fields.items()}
    fields = dataclasses.fields(hint) if dataclasses.is_dataclass(hint) else ()
    missing = dataclasses.MISSING
    return {f.name: f.default is missing and f.default_factory is missing for f in fields if f.init}


def _checked(value: Any, hint: Any, name: str) -> Any:
    if not isinstance(value, str | int | float | list | dict):
        return value  # an object, given from Python
    try:
        return TypeAdapter(hint).validate_python(value)
    except (ValidationError, PydanticUserError) as error:
        reason = error.errors()[0]["msg"] if isinstance(error, ValidationError) else "It is no data"
        raise DyelineError(f"The input does not fit `{name}`. {reason}. {_ADVICE}") from error


def _invented(hint: Any) -> Any:
    if _fields(hint):
        return deps_for(hint, {}, invent=True)[0]
    cls = get_origin(hint) or hint
    if (schema := schema_of(hint)) or not isinstance(cls, type) or cls is Any:
        return typed(sample(schema), hint)
    from unittest.mock import create_autospec

    # A client or a connection. Instructions may call it, and nothing comes of that.
    return create_autospec(cls, instance=True)
