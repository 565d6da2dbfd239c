"""One run of an agent, however it was started."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from copy import copy
from typing import Any

from attrs import define
from pydantic_ai import DeferredToolRequests

from dyeline import Gap, Seam
from dyeline_pydantic_ai.code import deps_changed_by
from dyeline_pydantic_ai.deferred import note_denials, note_pause, with_stubs
from dyeline_pydantic_ai.deps import MADE_UP
from dyeline_pydantic_ai.guards import DOUBT, is_tripwire, refuse
from dyeline_pydantic_ai.names import name_of
from dyeline_pydantic_ai.outputs import output_functions
from dyeline_pydantic_ai.topology import describe, names_in_guards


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
    if seam.experiment:
        seam.meet(agent)
    tokens = CURRENT.set(current), DOUBT.set(_doubt(seam, agent) if seam.experiment else str)
    try:
        with seam.within(name), _noting(seam, name, current):
            _resume(seam, options)
            # The name would be inferred from this frame.
            async with original(agent, *args, **options | {"infer_name": False}) as run:
                current.run = run
                # An `on_run_error` hook may recover from an error before it gets any further.
                with _noting(seam, name, current):
                    yield run
            if run.result and isinstance(run.result.output, DeferredToolRequests):
                note_pause(seam, current.manager, run.result.output)
    finally:
        CURRENT.reset(tokens[0])
        DOUBT.reset(tokens[1])


def _doubt(seam: Seam, agent: Any) -> Callable[[], str]:
    """A guard that reads deps proves nothing if they are made up, or if a stub left them as they were."""
    read = names_in_guards(agent)
    if "deps" not in read:
        return str
    if MADE_UP.get():
        what = f"The guards or toolsets of {name_of(agent)} read its deps, which were made up."
        fix = "Give every field with --input, or scan a function that passes real deps."
        seam.meet(Gap(what, fix, hides=True))
        return lambda: f"{what} {fix}"
    writers = {tool.name for tool in describe(agent).tools if deps_changed_by(tool.bodies) & read}

    def stale() -> str:
        ran = {step.name for step in seam.journal.steps if step.kind == "tool" and step.live}
        names = ", ".join(sorted(writers - ran))
        return names and f"The guard reads deps that {names} can change, and that body did not run"

    return stale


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
    schema.allows_deferred_tools = True
    for tool in output_functions(schema) if output_type is not None else ():
        seam.meet(tool)
    return schema
