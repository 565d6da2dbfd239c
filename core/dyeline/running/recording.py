"""The user's own runs: everything is real, and dyeline only watches."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any
from uuid import uuid4

from attrs import define

from dyeline.adapter import Task
from dyeline.errors import DyelineError
from dyeline.intercept import patches
from dyeline.intercept.lockdown import current_lockdown
from dyeline.policy import Policy
from dyeline.running.loops import blocking, in_thread
from dyeline.running.plain_tools import PlainTools
from dyeline.running.runner import Run, Turns
from dyeline.running.settings import Settings, SettingsSource, load_settings
from dyeline.running.target import Target, load_target
from dyeline.scope import SCOPE, Scope, current_seam, setting
from dyeline.seam import Seam
from dyeline.store.files import write_run
from dyeline.store.store import Store, StorePath, names_of, redacted
from dyeline.trace import Step, Trace


async def run(
    target: object = None,
    task: str | Sequence[str] | None = None,
    *,
    input: Mapping[str, Any] | None = None,
    resume: Iterable[Any] = (),
    ask: Callable[[Step], Any] | None = None,
    thread: str | None = None,
    timeout: float | None = None,
    tags: Iterable[str] = (),
    policies: Sequence[Policy] = (),
    framework: str | None = None,
    plugins: Iterable[str] = (),
    settings: SettingsSource = None,
    store: StorePath = None,
) -> Trace:
    """Run the agent for real, and store the trace.

    A list of tasks is a conversation. Each pause takes the next value of `resume`, where True
    approves and False rejects; after those, `ask` is called with the pause and may return an answer.
    With a `thread` and no task, the run starts by answering the pause that the thread was left in.
    """
    texts = _texts(task)
    chat = Conversation(
        target,
        input=input,
        thread=thread,
        timeout=timeout,
        tags=tags,
        policies=policies,
        framework=framework,
        plugins=plugins,
        settings=settings,
        store=store,
    )
    answers, chosen = list(resume), chat.settings
    if not texts and not (thread and answers):
        if chosen.task is None and not chosen.input:
            raise DyelineError('Give the agent a task, as in `dyeline run agent.py "Hello"`.')
        texts = [chosen.task or ""]

    def turns(seam: Seam) -> Iterator[Task]:
        for turn in [Task(text, chosen.input) for text in texts] or [Task(answer=answers.pop(0))]:
            yield turn
            while seam.paused:
                pause = next(s for s in reversed(seam.journal.steps) if s.result == "paused")
                answer = answers.pop(0) if answers else ask(redacted(pause)[0]) if ask else None
                if answer is None:
                    return
                yield Task(answer=answer)

    try:
        return await chat.take(turns)
    finally:
        chat.reset()


class Conversation:
    """Real runs, one turn at a time. Each turn is stored as a run, and they share a thread."""

    def __init__(
        self,
        target: object = None,
        *,
        input: Mapping[str, Any] | None = None,
        thread: str | None = None,
        timeout: float | None = None,
        tags: Iterable[str] = (),
        policies: Sequence[Policy] = (),
        framework: str | None = None,
        plugins: Iterable[str] = (),
        settings: SettingsSource = None,
        store: StorePath = None,
    ) -> None:
        self.settings = load_settings(settings).updated(
            framework=framework, plugins=plugins, input=input
        )
        self.thread = thread or str(uuid4())
        self.state: Any = None
        """What the adapter keeps of the conversation, in its framework's own values."""
        self.traces: list[Trace] = []
        self._load = cache(lambda: _loaded(target, self.settings))
        self._close: Callable[[], None] | None = None
        self._tags = names_of(tags)
        self._timeout, self._policies, self._store = timeout, policies, Store(store)

    def reset(self) -> None:
        """Start afresh, on a new thread."""
        if self._close:
            self._close()
        self._close = None
        self.thread, self.state, self.traces = str(uuid4()), None, []

    async def say(self, text: str) -> Trace:
        return await self.take(lambda _: [Task(text, self.settings.input)])

    async def answer(self, answer: Any) -> Trace:
        """Answer the pause that the last turn ended in."""
        return await self.take(lambda _: [Task(answer=answer)])

    def say_sync(self, text: str) -> Trace:
        return blocking(self.say)(text)

    def answer_sync(self, answer: Any) -> Trace:
        return blocking(self.answer)(answer)

    async def take(self, turns: Turns) -> Trace:
        """Take some turns as one run."""
        if current_lockdown():
            raise DyelineError("A real run cannot start inside an experiment.")
        self._store.check()
        loaded, functions = await in_thread(self._load)
        async with loaded.in_use():
            with functions.on_the_seam() as policies:
                return await self._take(loaded, turns, [*self._policies, *policies])

    async def _take(self, loaded: Target, turns: Turns, policies: list[Policy]) -> Trace:
        active = Run(
            Seam(policies),
            loaded.address,
            "run",
            self.thread,
            state=self.state,
            tags=self._tags,
        )
        try:
            await active.converse(loaded.adapter, turns, self._timeout)
        except BaseException:
            active.seam.stop("it was interrupted")
            raise
        finally:
            self.state, self._close = active.state, active.close
            self.traces.append(_keep(active.finish(), self._store))
        if isinstance(active.failure, DyelineError):
            raise active.failure
        return self.traces[-1]


def _loaded(target: object, settings: Settings) -> tuple[Target, PlainTools]:
    loaded = load_target(target, settings)
    return loaded, PlainTools(loaded)


@define
class Recording:
    """What `record` gives. Set `output` to keep the agent's answer; `trace` is set at the end."""

    output: Any = None
    trace: Trace | None = None


@contextmanager
def record(
    target: str = "",
    *,
    task: str | Sequence[str] | None = None,
    tags: Iterable[str] = (),
    policies: Sequence[Policy] = (),
    store: StorePath = None,
) -> Iterator[Recording]:
    """Record the model and tool calls made in the block, and store them as one run.

    To replay it later, give the `target` that the block runs, as in "agent.py", and its `task` if
    that is not the first message that a model gets.
    Inside another run, the calls belong to that one and nothing more is stored.
    """
    recording = Recording()
    if ((seam := current_seam()) and seam.kept) or current_lockdown():
        yield recording
        return
    patches.install()
    active = Run(Seam(policies), target, "record", thread="", tags=names_of(tags))
    try:
        with setting(SCOPE, Scope(active.seam, guards=SCOPE.get().guards)):
            yield recording
    except BaseException as error:
        active.failure = error
        raise
    finally:
        _fill_in(active, recording, task)
        recording.trace = _keep(active.finish(), Store(store))


def _fill_in(active: Run, recording: Recording, task: str | Sequence[str] | None) -> None:
    """The block's own input and result are out of sight, so the models' stand for them."""
    journal = active.seam.journal
    first = [message.text for message in journal.messages if message.role == "user"][:1]
    active.input = [{"text": text} for text in _texts(task) or first]
    replies = (step.result for step in reversed(journal.steps) if step.kind == "model")
    last = next(replies, None) or {}
    active.output = last.get("text") if recording.output is None else recording.output


def _texts(task: str | Sequence[str] | None) -> list[str]:
    return [task] if isinstance(task, str) else list(task or ())


def _keep(trace: Trace, store: Store) -> Trace:
    """The agent has done real work by now, so a failing store must not cost its result."""
    try:
        return store.save([trace])[0]
    except DyelineError as error:
        said = f"The run {trace.id} was not stored. {error}"
        with suppress(DyelineError):
            write_run(trace, file := store.path.with_name(f"{trace.id}.json"))
            said += f" The run is in {file}, which `dyeline import` takes."
        warnings.warn(said, RuntimeWarning, stacklevel=4)
        return redacted(trace)[0]
