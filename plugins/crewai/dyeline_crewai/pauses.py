"""Turns CrewAI's questions on standard input into pauses.

CrewAI asks from deep inside a blocking kickoff. So the kickoff has a thread of its own, which waits
there for the next turn's answer.
"""

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from copy import copy
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any

from attrs import frozen
from crewai.flow.async_feedback.providers import ConsoleProvider
from crewai.flow.async_feedback.types import HumanFeedbackPending

from dyeline import Outcome, Seam, Stopped, kit

Original = Callable[..., Any]

_kickoff: ContextVar["Kickoff | None"] = ContextVar("dyeline_crewai.kickoff", default=None)
_OVER = object()


class Kickoff:
    """One kickoff in progress, which is also the state of a conversation that is paused."""

    def __init__(self, work: Callable[[], Outcome]) -> None:
        self._outcomes: SimpleQueue[Outcome | BaseException] = SimpleQueue()
        self._answers: SimpleQueue[Any] = SimpleQueue()
        self._one_question = Lock()
        self._closed = False
        Thread(target=copy_context().run, args=(self._work, work), daemon=True).start()

    def _work(self, work: Callable[[], Outcome]) -> None:
        _kickoff.set(self)
        try:
            self._outcomes.put(work())
        except BaseException as error:
            self._outcomes.put(error)

    async def outcome(self) -> Outcome:
        """Wait for the end, or for the next pause."""
        try:
            outcome = await kit.in_thread(self._outcomes.get)
        except BaseException:
            self.close()
            raise
        if isinstance(outcome, BaseException):
            self.close()
            raise outcome
        return outcome

    def answer(self, answer: Any) -> None:
        self._answers.put(answer)

    def close(self) -> None:
        self._closed = True
        self._answers.put(_OVER)

    def wait(self, note: Callable[[], None]) -> Any:
        with self._one_question:
            if not self._closed:
                note()
                self._outcomes.put(Outcome(state=self, close=self.close))
                if (answer := self._answers.get()) is not _OVER:
                    return answer
        raise Stopped("the conversation ended at a pause")


def _is_held(seam: Seam) -> bool:
    """A recording of the user's own call leaves the question to the person at the terminal."""
    return seam.experiment or _kickoff.get() is not None


def _ask(seam: Seam, name: str, shown: Any, words: tuple[str, str], tool: str = "") -> str:
    """`words` are what a person would type for True and for False."""
    kickoff = _kickoff.get()
    if kickoff is None:
        seam.guard(name, "paused", shown, tool)
        seam.stop(f"{name} waits for a person. Name the crew or Flow itself as the target")
        raise Stopped(seam.stopped)
    answer = kickoff.wait(lambda: seam.guard(name, "paused", shown, tool))
    return words[not answer] if isinstance(answer, bool) else str(answer)


def review(seam: Seam, original: Original, person: Any, answer: Any, executor: Any) -> Any:
    def prompt(_crew: object) -> str:
        latest = executor.state.current_answer or answer
        return _ask(seam, "human_input", latest.output, ("", "Rejected. Try again."))

    async def prompt_async(crew: object) -> str:
        return await kit.in_thread(lambda: prompt(crew))

    if _is_held(seam) and not kit.is_users(person._prompt_input):
        person = copy(person)
        vars(person).update(_prompt_input=prompt, _prompt_input_async=prompt_async)
    return original(person, answer, executor)


def approve(
    seam: Seam, original: Original, context: Any, prompt: str, *args: Any, **kw: Any
) -> Any:
    if not _is_held(seam):
        return original(context, prompt, *args, **kw)
    shown = {"prompt": prompt, "args": getattr(context, "tool_input", None)}
    return _ask(
        seam, "request_human_input", shown, ("yes", "no"), getattr(context, "tool_name", "")
    )


def _feedback(seam: Seam, message: str, output: Any) -> str:
    shown = {"prompt": message, "output": output}
    return _ask(seam, "human_feedback", shown, ("Approved", "Rejected"))


def feedback(
    seam: Seam, original: Original, flow: Any, message: str, output: Any, **kw: Any
) -> Any:
    if not _is_held(seam):
        return original(flow, message, output, **kw)
    return _feedback(seam, message, output)


def question(
    seam: Seam, original: Original, console: Any, message: str, *args: Any, **kw: Any
) -> Any:
    if not _is_held(seam):
        return original(console, message, *args, **kw)
    return _ask(seam, "ask", message, ("yes", "no"))


@frozen
class _Provider:
    """The user's provider still runs, since it may well approve with no person."""

    seam: Seam
    own: Any

    def request_feedback(self, context: Any, flow: Any) -> Any:
        if type(self.own).request_feedback is not ConsoleProvider.request_feedback:
            try:
                return self.own.request_feedback(context, flow)
            except HumanFeedbackPending:
                if not self.seam.experiment:
                    raise  # CrewAI saves the Flow, for the user's own `resume`
        return _feedback(self.seam, context.message, context.method_output)


def provider(seam: Seam, original: Original, flow: Any, definition: Any) -> Any:
    own = original(flow, definition)
    return _Provider(seam, own) if own is not None and _is_held(seam) else own
