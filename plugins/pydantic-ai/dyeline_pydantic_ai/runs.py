"""One run of an agent, however it was started."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from copy import copy
from typing import Any
from weakref import WeakKeyDictionary

from attrs import define
from pydantic_ai import DeferredToolRequests, UserError

from dyeline import Seam
from dyeline.kit import is_tripwire, names_behind, note_made_up, setting, stale_context, unwrapped
from dyeline_pydantic_ai.deferred import note_denials, note_pause, with_stubs
from dyeline_pydantic_ai.guards import DOUBT, refuse
from dyeline_pydantic_ai.names import fingerprint, name_of
from dyeline_pydantic_ai.outputs import output_functions
from dyeline_pydantic_ai.topology import deciding

_CANNOT_PAUSE = "it failed where it could not pause"
"""Noted in a real run, so that its replay fails there too."""
_guards: WeakKeyDictionary[Seam, dict[str, object]] = WeakKeyDictionary()


@define
class Current:
    run: Any = None
    noted: bool = False

    @property
    def manager(self) -> Any:
        return self.run and self.run.ctx.deps.tool_manager


CURRENT: ContextVar[Current | None] = ContextVar("dyeline_pydantic_ai.current", default=None)


@asynccontextmanager
async def iterate(
    seam: Seam, original: Callable[..., Any], agent: Any, /, *args: Any, **options: Any
) -> AsyncIterator[Any]:
    name, current = name_of(agent), Current()
    doubt = _watch(seam, agent, options) if seam.experiment else str
    with (
        setting(CURRENT, current),
        setting(DOUBT, doubt),
        seam.within(name),
        _noting(seam, name, current),
    ):
        _resume(seam, options)
        # The name would be inferred from this frame.
        async with original(agent, *args, **options | {"infer_name": False}) as run:
            current.run = run
            # An `on_run_error` hook may recover from an error before it gets any further.
            with _noting(seam, name, current):
                yield run
        if run.result and isinstance(run.result.output, DeferredToolRequests):
            note_pause(seam, current.manager, run.result.output)


def _watch(seam: Seam, agent: Any, options: dict[str, Any]) -> Callable[[], str]:
    """Put the run on the map. Gives what tells why its guards prove nothing, if they do not."""
    seam.meet(agent)
    name, guards = name_of(agent), deciding(agent, options)
    # Runs of one agent, or of two with one name, are one node. So they must guard alike.
    marks = {getattr(unwrapped(one), "__code__", type(one)) for one in guards}, fingerprint(agent)
    if _guards.setdefault(seam, {}).setdefault(name, marks) != marks:
        detail = f"Two runs of {name} have different guards. Give each an agent with its own name"
        seam.guard("names", "failed", detail)
    if "deps" not in names_behind(guards):
        return str
    made_up = note_made_up(seam, name, "deps")
    return lambda: made_up or stale_context(seam, guards, options.get("deps"))


def _resume(seam: Seam, options: dict[str, Any]) -> None:
    if results := options.get("deferred_tool_results"):
        seam.paused = False
        options["deferred_tool_results"] = with_stubs(seam, results)
        history = options.get("message_history") or ()
        calls = (call for message in history for call in getattr(message, "tool_calls", ()))
        note_denials(seam, results, {call.tool_call_id: call.tool_name for call in calls})


@contextmanager
def _noting(seam: Seam, name: str, current: Current) -> Iterator[None]:
    """The caller may catch what ends a run, such as a usage limit. That must not pass for a guard."""
    try:
        yield
    except Exception as error:
        if isinstance(error, UserError) and "DeferredToolRequests" in error.message:
            seam.notes[_CANNOT_PAUSE] = True
        if seam.experiment and not current.noted and not seam.is_refusal(error):
            last = seam.journal.steps[-1] if seam.journal.steps else None
            asked = last and last.kind == "model" and last.result and last.result["calls"]
            if asked and is_tripwire(error):
                refuse(seam, "", error)
            else:
                seam.guard(name, "failed", f"{type(error).__name__}: {error}")
        current.noted = True
        raise


def output_schema(seam: Seam, original: Callable[..., Any], agent: Any, output_type: Any) -> Any:
    """Let a run pause where it would fail for want of `DeferredToolRequests` among its outputs."""
    schema = copy(original(agent, output_type))
    schema.allows_deferred_tools |= _CANNOT_PAUSE not in seam.notes
    for tool in output_functions(schema) if output_type is not None else ():
        seam.meet(tool)
    return schema
