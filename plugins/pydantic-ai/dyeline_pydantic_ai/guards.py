"""Notes what stopped a call on its way to the body: a guard, or merely an error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from traceback import walk_tb
from typing import Any

from pydantic import ValidationError
from pydantic_ai import ApprovalRequired, ModelRetry
from pydantic_ai.exceptions import ToolFailed, ToolFailedError, ToolRetryError

from dyeline import Seam
from dyeline.kit import is_tripwire, is_users, setting
from dyeline_pydantic_ai.toolsets import ASKED, Asked

Original = Callable[..., Any]

DOUBT: ContextVar[Callable[[], str]] = ContextVar("dyeline_pydantic_ai.doubt", default=str)
"""Says why the running agent's guards see other deps than they would in a real run, if they do."""
_UNNAMED = "A hook or toolset"


def refuse(seam: Seam, tool: str, why: Any, name: str = "") -> None:
    if doubt := DOUBT.get()():
        seam.guard("deps", "invalid", doubt, tool)
    else:
        seam.guard(name or _raiser(why) or _UNNAMED, "refused", why, tool)


def _raiser(error: Any) -> str:
    frames = [frame for frame, _ in walk_tb(getattr(error, "__traceback__", None))]
    for frame in reversed(frames):
        if (module := sys.modules.get(frame.f_globals.get("__name__", ""))) and is_users(module):
            return frame.f_code.co_qualname.rpartition("<locals>.")[2]
    return ""


def _note(seam: Seam, tool: str, error: BaseException) -> None:
    # On its way out, what the user raised is wrapped as a retry, or as the end of the retries.
    while type(error).__module__.startswith("pydantic_ai.") and error.__cause__:
        if isinstance(error, ModelRetry | ToolFailed):
            break
        error = error.__cause__
    if isinstance(error, ValidationError):
        seam.guard("schema", "invalid", str(error), tool)
    elif isinstance(error, ModelRetry | ToolFailed | ToolRetryError | ToolFailedError):
        refuse(seam, tool, error)
    elif isinstance(error, ApprovalRequired):
        if DOUBT.get()():
            refuse(seam, tool, error)
    elif is_tripwire(error):
        refuse(seam, tool, error)


@contextmanager
def _watching(seam: Seam, tool: str, asked: Asked | None = None) -> Iterator[None]:
    try:
        with setting(ASKED, asked):
            yield
    except Exception as error:
        if not (asked and asked.arrived):
            _note(seam, tool, error)
        raise


def resolve(seam: Seam, original: Original, manager: Any, call: Any, *args: Any, **kw: Any) -> Any:
    try:
        return original(manager, call, *args, **kw)
    except ModelRetry as error:
        seam.guard("schema", "invalid", error.message, call.tool_name)
        raise


async def validate(
    seam: Seam, original: Original, manager: Any, call: Any, *args: Any, **kw: Any
) -> Any:
    with _watching(seam, call.tool_name):
        return await original(manager, call, *args, **kw)


async def execute(seam: Seam, original: Original, manager: Any, validated: Any, **kw: Any) -> Any:
    if not validated.args_valid or validated.deferral:
        return await original(manager, validated, **kw)  # it only raises what validation found
    call = validated.call
    asked = Asked(validated.tool, call.tool_call_id)
    with _watching(seam, call.tool_name, asked):
        result = await original(manager, validated, **kw)
    # Such a result may be a guard's answer or a caught crash. A scan tells which from its text.
    if not asked.arrived and (not seam.experiment or DOUBT.get()()):
        refuse(seam, call.tool_name, result)
    return result


async def validate_output(seam: Seam, original: Original, *args: Any, **kw: Any) -> Any:
    try:
        return await original(*args, **kw)
    except ModelRetry as error:
        seam.guard(_raiser(error) or "output validator", "refused", error.message, "output")
        raise
