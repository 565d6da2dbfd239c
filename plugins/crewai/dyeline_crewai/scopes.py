"""Attributes calls to the task, agent or Flow method that makes them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from crewai.utilities.agent_utils import is_inside_event_loop

from dyeline import Seam, Stopped
from dyeline.kit import setting
from dyeline_crewai.ambient import ATTEMPT, LOOP, Loop, inside
from dyeline_crewai.copies import copy_agent, copy_crew, source_of
from dyeline_crewai.crews import role_of, task_names
from dyeline_crewai.guards import is_tripwire

Original = Callable[..., Any]

_task: ContextVar[object] = ContextVar("dyeline_crewai.task", default=None)


def crew(seam: Seam, original: Original, crew: Any, /, *args: Any, **kwargs: Any) -> Any:
    if source_of(crew) is None:
        seam.meet(crew)
        crew = copy_crew(crew, quiet=True)
    return original(crew, *args, **kwargs)


@contextmanager
def _node(seam: Seam, name: str, task: object = None) -> Iterator[None]:
    with ExitStack() as stack, setting(_task, task), setting(LOOP, None), setting(ATTEMPT, None):
        for part in name.split("/"):  # an agent has run once any of its tasks has
            stack.enter_context(seam.within(part))
        yield


def task(seam: Seam, original: Original, task: Any, agent: Any, *args: Any) -> Any:
    performer = agent or task.agent
    if performer is None:
        return original(task, agent, *args)
    crew = performer.crew
    places = [n for n, one in enumerate(getattr(crew, "tasks", ())) if one is task]
    name = task_names(crew)[places[0]] if places else role_of(performer)

    @contextmanager
    def block() -> Iterator[None]:
        with _node(seam, name, task):
            yield
        # The user's code, or a task in another crew, may read the output from the task that it built.
        if (own := source_of(task)) is not None:
            own.output = task.output

    return inside(block(), original, task, agent, *args)


def background_task(_seam: Seam, original: Original, task: Any, *args: Any) -> None:
    try:
        original(task, *args)
    except Stopped as stop:  # CrewAI catches only an Exception, and would wait for ever
        args[-1].set_exception(stop)


def work(seam: Seam, original: Original, agent: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A task that no crew started, as a coworker's is."""
    task = args[0] if args else kwargs["task"]

    @contextmanager
    def block() -> Iterator[None]:
        try:
            with _node(seam, role_of(agent), task):
                yield
        except Exception as error:
            # The delegating agent gets a crash as text and goes on, as if the way were closed.
            if seam.experiment and not is_tripwire(error):
                seam.guard(role_of(agent), "failed", f"{role_of(agent)} crashed: {error!r}")
            raise

    return inside(
        nullcontext() if _task.get() is task else block(), original, agent, *args, **kwargs
    )


def agent(seam: Seam, original: Original, agent: Any, /, *args: Any, **kwargs: Any) -> Any:
    if original.__name__ == "kickoff" and is_inside_event_loop():
        return original(agent, *args, **kwargs)  # it only hands over to `kickoff_async`
    if seam.experiment and source_of(agent) is None:
        seam.meet(agent)
        agent = copy_agent(agent, quiet=True)
    return inside(_node(seam, role_of(agent)), original, agent, *args, **kwargs)


def _loop(seam: Seam, tools: Any, response_model: Any) -> Loop:
    for tool in tools if seam.experiment else ():
        seam.meet(tool)
    return Loop(list(tools), response_model)


def lite_agent(seam: Seam, original: Original, agent: Any, /, *args: Any, **kwargs: Any) -> Any:
    with _node(seam, role_of(agent)), setting(LOOP, _loop(seam, agent.tools, None)):
        return original(agent, *args, **kwargs)


def executor(seam: Seam, original: Original, executor: Any, inputs: Any) -> Any:
    loop = _loop(seam, executor.original_tools or (), executor.response_model)
    return inside(setting(LOOP, loop), original, executor, inputs)


def flow(seam: Seam, original: Original, flow: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not flow.is_crewai_internal and source_of(flow) is None:
        seam.meet(flow)
    return original(flow, *args, **kwargs)


def method(seam: Seam, original: Original, flow: Any, name: str, /, *args: Any, **kw: Any) -> Any:
    if flow.is_crewai_internal:  # an agent's own loop is a Flow too
        return original(flow, name, *args, **kw)
    return inside(_node(seam, str(name)), original, flow, name, *args, **kw)
