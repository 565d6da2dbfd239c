"""The start of each run of the SDK, and each of its turns."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from agents import Agent, FunctionTool, HostedMCPTool, RunContextWrapper, RunState, ToolSearchTool
from agents.run_internal.run_steps import NextStepHandoff, NextStepInterruption

from dyeline import Seam, ToolCall
from dyeline.kit import setting
from dyeline_openai_agents import local, servers
from dyeline_openai_agents.guards import compare_namesakes
from dyeline_openai_agents.items import read_call
from dyeline_openai_agents.place import RUN, Run, Watch, admit, note_doubt, note_error, within
from dyeline_openai_agents.sessions import scratch_session
from dyeline_openai_agents.team import AnyAgent, Team, servers_of
from dyeline_openai_agents.tools import describe_tools, name_of

Original = Callable[..., Any]

_HELD = (FunctionTool, ToolSearchTool, HostedMCPTool, *local.LOCAL_TOOLS)
"""The runner runs none of these past the seam, and needs them to read a recorded reply."""


async def run(
    seam: Seam,
    original: Original,
    runner: object,
    /,
    starting_agent: AnyAgent,
    input: Any,
    **options: Any,
) -> Any:
    with Watch(seam):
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
    with Watch(seam), _starting(seam, starting_agent, input, options):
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
    context = options.get("context") or getattr(given, "_context", None)
    context = context.context if isinstance(context, RunContextWrapper) else context
    with setting(RUN, Run(Team(agent), context, options.get("hooks"))):
        yield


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
            _note_pause(seam, current, [one for one in step.interruptions if one.agent is agent])
    if isinstance(step, NextStepHandoff):
        admit(seam, current, step.new_agent)
        with within(seam, agent):
            seam.handoff(current.team.name(step.new_agent))
    return result


def _note_pause(seam: Seam, run: Run, waiting: list[Any]) -> None:
    """One step for all the calls, since one answer settles them all."""
    calls = [read_call(one.raw_item) or ToolCall(one.qualified_name) for one in waiting]
    names = {call.name for call in calls}
    for name in names:
        note_doubt(seam, name, [getattr(run.tools.get(name), "needs_approval", None)])
    if names:
        detail = [{"name": call.name, "args": call.args} for call in calls]
        seam.guard("needs_approval", "paused", detail, names.pop() if len(names) == 1 else "")


def out_of_turns(seam: Seam, original: Original, error: Exception, /, message: str) -> None:
    original(error, message)
    note_error(seam, error)


async def held_tools(seam: Seam, original: Original, agent: Any, /, *args: Any, **kw: Any) -> Any:
    if not (seam.experiment and isinstance(agent, Agent)):
        return _on_seam(await original(agent, *args, **kw))
    with within(seam, agent) as current:
        tools = _on_seam(await original(agent, *args, **kw))
        # The runner loses the others too, or a model could still name one and have it run.
        for described in describe_tools(tool for tool in tools if not isinstance(tool, _HELD)):
            seam.meet(described)
        current.tools = {name_of(tool): tool for tool in tools}
        compare_namesakes(seam, current.team.name(agent), current.tools)
    return [tool for tool in tools if isinstance(tool, _HELD)]


def _on_seam(tools: list[Any]) -> list[Any]:
    for tool in tools:
        if isinstance(tool, local.LOCAL_TOOLS):
            local.put_on_seam(tool)
    return tools


async def no_sandbox(seam: Seam, /, *_call: Any, **_options: Any) -> None:
    seam.stop("a sandbox agent would start its sandbox, which an experiment cannot hold")
    seam.check()
