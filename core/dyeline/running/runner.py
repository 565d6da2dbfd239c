"""Takes an adapter through one conversation, and makes its trace."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import uuid4

import anyio
from attrs import define, evolve, field

from dyeline.adapter import Adapter, Outcome, Task
from dyeline.errors import DyelineError, explain
from dyeline.intercept.lockdown import LOCKDOWN
from dyeline.policy import Policy
from dyeline.running.address import commit_of
from dyeline.running.loops import CALLER, side_loop
from dyeline.scope import SCOPE, Scope, setting
from dyeline.seam import Seam
from dyeline.topology import Gap
from dyeline.trace import Origin, Status, Step, Trace
from dyeline.values import plain

_GRACE = 0.25
"""Seconds that a side loop gets to notice a time-out, before it is taken to be stuck."""

Turns = Callable[[Seam], Iterable[Task]]
"""Gives each next turn, and may look at the seam to see how the last one ended."""


@define
class Run:
    """One run in progress."""

    seam: Seam
    target: str
    origin: Origin
    thread: str = field(factory=lambda: str(uuid4()))
    id: str = field(factory=lambda: secrets.token_hex(6))
    input: list[dict[str, Any]] = field(factory=list)
    output: Any = None
    state: Any = None
    tags: tuple[str, ...] = ()
    guards: Sequence[Callable[[], Policy]] = ()
    failure: BaseException | None = None
    timed_out: bool = False
    close: Callable[[], None] | None = None
    """Lets go of the agent's code that waits at a pause."""

    async def converse(self, adapter: Adapter, turns: Turns, timeout: float | None) -> None:
        scope = Scope(self.seam, guards=(*SCOPE.get().guards, *self.guards))
        lockdown, caller = LOCKDOWN.get(), None if timeout else CALLER.get()

        async def work() -> None:
            with (
                anyio.move_on_after(timeout) as limit,
                setting(SCOPE, scope),
                setting(LOCKDOWN, lockdown),
                setting(CALLER, caller),
            ):
                await self._take_turns(adapter, turns)
            self.timed_out |= limit.cancelled_caught

        if (loop := side_loop()) is None:
            await work()
        else:
            with anyio.move_on_after(timeout and timeout + _GRACE) as limit:
                await loop.run(work)
            if limit.cancelled_caught:
                self.timed_out = True
                loop.abandon()
        if self.timed_out:
            self.seam.stop(f"it did not end within {timeout:g} seconds")

    async def _take_turns(self, adapter: Adapter, turns: Turns) -> None:
        try:
            for task in turns(self.seam):
                given = {"text": task.text, "input": task.input or None, "answer": task.answer}
                self.input.append({k: plain(v) for k, v in given.items() if v is not None})
                self.seam.paused = False
                task = evolve(task, thread=self.thread, state=self.state)  # noqa: PLW2901
                try:
                    outcome = await adapter.run(task, self.seam)
                except Exception as error:
                    if not (self.seam.outlives_refusals and self.seam.is_refusal(error)):
                        raise
                    outcome = Outcome(str(error), self.state)
                if not isinstance(outcome, Outcome):
                    raise DyelineError(
                        f"The adapter's `run` must return an Outcome, not {outcome!r}."
                    )
                self.output, self.state, self.close = outcome.output, outcome.state, outcome.close
                if isinstance(self.output, Trace):
                    self._adopt(self.output)
        except (anyio.get_cancelled_exc_class(), KeyboardInterrupt):
            raise
        except BaseException as error:  # an agent may even call sys.exit
            self.failure = error

    def _adopt(self, trace: Trace) -> None:
        """The agent has its own telemetry. That tells of calls, but cannot stop them."""
        self.output = trace.output
        if not self.seam.experiment:
            self.seam.journal.adopt(trace)
        elif _tools_in(trace.steps) - _tools_in(self.seam.journal.steps):
            fix = "Mark its tools with @dyeline.tool, and its model call with @dyeline.model_call."
            self.seam.meet(
                Gap("The agent reports tool calls that dyeline could not hold.", fix, hides=True)
            )
        if trace.error:
            raise RuntimeError(trace.error)

    def finish(self) -> Trace:
        seam, journal = self.seam, self.seam.journal
        status: Status = "paused" if seam.paused else "ok"
        error = seam.stopped or (self.failure and explain(self.failure))
        if error:
            status = "timeout" if self.timed_out else "stopped" if seam.stopped else "failed"
        seam.over = True
        if seam.experiment:
            seam.stop("the experiment that started this code is over")
        seconds, output = journal.clock(), plain(self.output)
        if seam.loans:
            seam.loans.close()
        return Trace(
            self.id,
            self.target,
            self.origin,
            status,
            tuple(self.input),
            output,
            error or None,
            self.thread,
            (datetime.now(UTC) - timedelta(seconds=seconds)).isoformat(timespec="milliseconds"),
            seconds,
            tuple(journal.steps),
            tuple(journal.messages),
            tuple(journal.tools.values()),
            seam.notes,
            self.tags,
            commit_of(self.target),
        )


def _tools_in(steps: Iterable[Step]) -> set[str]:
    return {step.name for step in steps if step.kind == "tool"}
