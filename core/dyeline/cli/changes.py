"""The options that change a replay, as the fields of a variant."""

from collections.abc import Iterable
from typing import Any

from dyeline.errors import DyelineError
from dyeline.running.settings import Case, ToolPolicy
from dyeline.values import json_or_text


def take_changes(given: dict[str, Any]) -> dict[str, Any]:
    """Remove those options from `given`, and return the fields that they set."""
    models = given.pop("model")
    for_all = [spec for spec in models if "=" not in spec]
    if len(for_all) > 1:
        raise DyelineError("Give one --model for all models. For a single one, write OLD=NEW.")
    answers = _pairs(given.pop("answer"), "--answer TOOL=RESULT")
    default = ToolPolicy(given.pop("tools"), given.pop("on_miss"), model=given.pop("tool_model"))
    changes = {
        "model": next(iter(for_all), None),
        "models": dict(spec.split("=", 1) for spec in models if "=" in spec) or None,
        "params": _pairs(given.pop("param"), "--param NAME=JSON") or None,
        "default": None if default == ToolPolicy() else default,
        "tools": {name: ToolPolicy(cases=(Case(result),)) for name, result in answers.items()}
        or None,
        **{name: given.pop(name) for name in ("system", "task", "input", "from_step")},
        **{name: given.pop(name) for name in ("function", "import_deadline")},
    }
    return {name: value for name, value in changes.items() if value is not None}


def _pairs(texts: Iterable[str], form: str) -> dict[str, Any]:
    pairs = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise DyelineError(f"Write it as {form}, and not as {text!r}.")
        pairs[name] = json_or_text(value)
    return pairs
