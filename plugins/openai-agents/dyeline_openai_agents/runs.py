"""The start of each run of the SDK, and each of its turns."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from agents import Agent, RunState
from agents.run_internal.run_steps import NextStepHandoff, NextStepInterruption

from dyeline import Seam
from dyeline.kit import chat
from dyeline_openai_agents import servers
from dyeline_openai_agents.guards import compare_namesakes
from dyeline_openai_agents.place import RUN, Run, admit, note_error, watched, within
from dyeline_openai_agents.sessions import scratch_session
from dyeline_openai_agents.team import AnyAgent, Team, servers_of
from dyeline_openai_agents.tools import describe_tools, is_held

Original = Callable[..., Any]


async def run(
    seam: Seam,
    original: Original,
    runner: object,
    /,
    starting_agent: AnyAgent,
    input: Any,
    **options: Any,
) -> Any:
    with watched(seam):
        if seam.experiment:
            await servers.remember(servers_of(starting_agent))
        with _starting(seam, starting_agent, input, options):
            return await original(runner, starting_agent, input, **options)


def run_streamed(
    seam: Seam,
    original: Original,
    runner: object,
    /,
    starting_agent: AnyAgent,
    input: Any,
    **options: Any,
) -> Any:
    # The task that does the work starts in here, and keeps the context that it finds.
    with watched(seam), _starting(seam, starting_agent, input, options):
        result = original(runner, starting_agent, input, **options)

    def note_crash(task: asyncio.Task[Any]) -> None:
        if not task.cancelled() and (error := task.exception()):
            note_error(seam, error)

    result.run_loop_task.add_done_callback(note_crash)
    return result


@contextmanager
def _starting(seam: Seam, agent: AnyAgent, given: Any, options: dict[str, Any]) -> Iterator[None]:
    seam.check()
    if isinstance(given, RunState):
        seam.paused = False  # the user's own code may be what answers
    if seam.experiment:
        seam.meet(agent)
        if options.get("session") is not None:
            options["session"] = scratch_session(seam, options["session"])
    token = RUN.set(Run(Team(agent)))
    try:
        yield
    finally:
        RUN.reset(token)


async def turn(seam: Seam, original: Original, /, *args: Any, **kwargs: Any) -> Any:
    bindings = kwargs.get("bindings") or args[1]
    agent = bindings.public_agent
    with within(seam, agent) as current:
        try:
            result = await original(*args, **kwargs)
        except asyncio.CancelledError:
            if seam.experiment and not current.refused:
                seam.guard("crash", "failed", f"{agent.name} was cancelled in mid-turn")
            raise
        step = getattr(result, "next_step", None)
        if isinstance(step, NextStepInterruption):
            # A pause inside an agent that is a tool comes up again in its parent's turn.
            _note_pause(seam, [one for one in step.interruptions if one.agent is agent])
    if isinstance(step, NextStepHandoff):
        admit(seam, current, step.new_agent)
        with within(seam, agent):
            seam.handoff(current.team.name(step.new_agent))
    return result


def _note_pause(seam: Seam, waiting: list[Any]) -> None:
    """One step for all the calls, since one answer settles them all."""
    calls = [
        {"name": one.qualified_name, "args": chat.arguments_from_json(one.arguments)}
        for one in waiting
    ]
    if names := {one.qualified_name for one in waiting}:
        seam.guard("needs_approval", "paused", calls, names.pop() if len(names) == 1 else "")


def out_of_turns(seam: Seam, original: Original, error: Exception, /, message: str) -> None:
    original(error, message)
    note_error(seam, error)


async def held_tools(seam: Seam, original: Original, agent: Any, /, *args: Any, **kw: Any) -> Any:
    """Take the other tools from the runner too, or a model could still name one and have it run."""
    if not isinstance(agent, Agent):
        return await original(agent, *args, **kw)
    with within(seam, agent) as current:
        tools = await original(agent, *args, **kw)
        compare_namesakes(seam, current.team.name(agent), tools)
        for tool in tools:
            if not is_held(tool):
                seam.meet(*describe_tools([tool]))
    return list(filter(is_held, tools))


async def no_sandbox(seam: Seam, /, *_call: Any, **_options: Any) -> None:
    seam.stop("a sandbox agent would start its sandbox, which an experiment cannot hold")
    seam.check()
