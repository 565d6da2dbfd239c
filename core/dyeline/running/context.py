"""The context of an agent that is a target by itself: from the input, or else made up."""

import dataclasses
from collections.abc import Mapping
from types import UnionType
from typing import Any, Union, get_args, get_origin, is_typeddict
from weakref import WeakSet

from dyeline.adapter import Task
from dyeline.errors import DyelineError
from dyeline.schemas.context import ANYTHING, context_reads
from dyeline.schemas.examples import sample
from dyeline.schemas.hints import hints_of, schema_of
from dyeline.seam import Seam
from dyeline.topology import Gap
from dyeline.values import typed

_ADVICE = "Give it with --input, or name as the target a function that passes it."
_made_up: WeakSet[Seam] = WeakSet()


def context_for(hint: Any, task: Task, seam: Seam, name: str) -> Any:
    """A value of the type. `name` is the framework's word for it, and the input's key for all of it."""
    fields, given = _fields(hint), dict(task.input)
    if not given and hint in (object, Any, None, type(None)):
        hint, value = Any, None
    elif not given and not fields:
        if not task.made_up and type(None) not in get_args(hint):
            raise DyelineError(f"The agent needs `{name}`. {_ADVICE}")
        value = _invented(hint) if task.made_up else None
    else:
        value = given[name] if given.keys() == {name} and name not in fields else given
        if not (fields and isinstance(value, dict)):
            return _checked(value, hint, name)
        if value.keys() == fields.keys():
            return _built(hint, value, invent=False)
        value = _built(hint, value, invent=task.made_up)
    if task.made_up:
        _made_up.add(seam)
    return value


def note_made_up(seam: Seam, agent: str, name: str) -> str:
    """The agent's guards read the context. If that was made up, note a gap, and return its text."""
    if seam not in _made_up:
        return ""
    what = f"The guards of {agent} read its {name}, which a scan made up."
    fix = "Give every field with --input, or scan a function that passes the real one."
    seam.meet(Gap(what, fix, hides=True))
    return f"{what} {fix}"


def stale_context(seam: Seam, guards: object, context: object) -> str:
    """Why guards that read the context prove nothing, if a stub has left it as it was."""
    read = context_reads(guards, context) | {ANYTHING}
    ran = {step.name for step in seam.journal.steps if step.kind == "tool" and step.live}
    writers = {tool.name for tool in list(seam.journal.tools.values()) if tool.changes & read}
    names = ", ".join(sorted(writers - ran))
    return names and f"The guard reads what {names} can change, and that body did not run"


def _built(cls: Any, given: Mapping[str, Any], *, invent: bool) -> Any:
    fields, hints = _fields(cls), hints_of(cls)
    if unknown := given.keys() - fields.keys():
        raise DyelineError(
            f"{cls.__name__} has no field {min(unknown)!r}. It has: {', '.join(fields)}."
        )
    values = {key: _checked(item, hints.get(key, Any), key) for key, item in given.items()}
    for key in (key for key, required in fields.items() if required and key not in values):
        if not invent:
            raise DyelineError(f"The fields of {cls.__name__} need `{key}`. {_ADVICE}")
        values[key] = _invented(hints.get(key, Any))
    return getattr(cls, "model_construct", cls)(**values)


def _fields(hint: Any) -> dict[str, bool]:
    """Each field of a dataclass or a Pydantic model, and whether it is required."""
    if not isinstance(hint, type):
        return {}
    if fields := getattr(hint, "model_fields", None):
        return {name: field.is_required() for name, field in fields.items()}
    fields = dataclasses.fields(hint) if dataclasses.is_dataclass(hint) else ()
    missing = dataclasses.MISSING
    return {f.name: f.default is missing and f.default_factory is missing for f in fields if f.init}


def _checked(value: Any, hint: Any, name: str) -> Any:
    if not isinstance(value, str | int | float | list | dict):
        return value  # an object, given from Python
    built = typed(value, hint)
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    classes = (dict if is_typeddict(one) else get_origin(one) or one for one in options)
    fits = any(
        cls is Any or not isinstance(cls, type) or cls in type(built).__mro__ for cls in classes
    )
    if not fits or (type(built) in (bool, int, float) and built != value):
        raise DyelineError(f"The input does not fit `{name}`. {_ADVICE}")
    return built


def _invented(hint: Any) -> Any:
    if _fields(hint):
        return _built(hint, {}, invent=True)
    cls = get_origin(hint) or hint
    if (schema := schema_of(hint)) or not isinstance(cls, type) or cls is Any:
        return typed(sample(schema), hint)
    from unittest.mock import create_autospec

    # A client or a connection. Instructions may call it, and nothing comes of that.
    return create_autospec(cls, instance=True)
