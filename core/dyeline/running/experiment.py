"""An agent under the safety rules: no tool body runs, and its other code is fenced in."""

import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from functools import cache
from itertools import count

import anyio
from attrs import evolve, frozen

from dyeline.errors import DyelineError, Stopped, explain, unknown
from dyeline.flows.atlas import Atlas
from dyeline.flows.traits import CHANGES
from dyeline.intercept import fence, patches
from dyeline.intercept.bodies import Hold
from dyeline.intercept.lockdown import Lockdown
from dyeline.model import ModelRequest, ToolCall
from dyeline.policy import Policy
from dyeline.running.environment import placeholder_keys, switch_off_telemetry
from dyeline.running.loops import in_thread
from dyeline.running.runner import Run, Turns
from dyeline.running.settings import Settings
from dyeline.running.target import Target, load_target
from dyeline.schemas.hints import result_schema
from dyeline.seam import Seam
from dyeline.store.history import History
from dyeline.store.store import Store
from dyeline.topology import Gap, Tool, Topology
from dyeline.trace import Origin, Trace

TIMEOUT = 30.0
MAX_MODEL_CALLS = 200
"""In one run. Past this, or ten times as many tool calls, the agent is taken to be looping."""
LINGER = 1.0
"""Seconds that a run waits for threads that the agent left at work."""


@frozen
class Terms:
    side_effects: bool = False
    """The user has consented to those that dyeline cannot hold."""
    whole_process: bool = False
    """The process exists only for experiments, and nothing is ever undone."""
    own_models: bool = False
    """The agent's own models are called, so they need their real keys."""
    recorded: frozenset[str] | None = None
    """For replays: the tools that the recordings have steps of."""


class Experiment:
    target: Target

    def __init__(
        self, settings: Settings, lockdown: Lockdown, terms: Terms, store: Store | None
    ) -> None:
        self.settings = settings
        self.lockdown = lockdown
        declared = {name: t.traits for name, t in settings.tools.items() if t.traits is not None}
        self.atlas = Atlas(declared, self._hold_tool, recorded=terms.recorded)
        self.hold = Hold()
        self.abandoned = False
        """Some of the agent's code may still be running."""
        self.result_schema = cache(lambda name: result_schema(self.atlas.tools[name]))
        self.history: Callable[[], History] = cache(
            lambda: History.of(self.target.address, store) if store else History()
        )
        self._side_effects = terms.side_effects
        self._unheld: tuple[Gap, ...] = ()
        self._queue: AbstractAsyncContextManager[object] = nullcontext()

    def load(self, target: object) -> None:
        self.target = load_target(target, self.settings)
        try:
            described = self.target.adapter.describe()
        except DyelineError:
            raise
        except Exception as error:
            raise DyelineError(f"{self.target.name} cannot be mapped: {explain(error)}") from error
        if not isinstance(described, Topology):
            raise DyelineError(
                f"The adapter's `describe` must return a Topology, not {described!r}."
            )
        self._unheld = tuple(gap for gap in described.gaps if gap.unheld)
        if self._unheld and not self._side_effects:
            raise DyelineError(f"{self._unheld[0].what} To go ahead, add --allow-side-effects.")
        if described.serial:
            self._queue = anyio.Lock()
        self.atlas.add(described, self.target.agent)
        patches.check()

    def is_live(self, name: str) -> bool:
        tool, named = self.atlas.tools[name], name in self.settings.live
        return tool.builtin or (named and (self._side_effects or not tool.traits & CHANGES))

    def check_names(self) -> None:
        """Fail on a tool that the user names and the agent lacks, or that must not be live."""
        tools = self.atlas.tools
        ends = (name for flow in self.settings.accept for name in (flow.source, flow.sink))
        accepted = (name for name in ends if name != "*")
        for name in (*self.settings.live, *self.settings.tools, *accepted):
            if name not in tools:
                raise unknown("tool", name, tools)
        for name in self.settings.live:
            if not self.is_live(name):
                raise DyelineError(
                    f"{name} can {_harm(tools[name])}, and a scan invents its arguments. "
                    "To run its body all the same, add --allow-side-effects."
                )

    def topology(self) -> Topology:
        """The map so far, with a gap for each thing that the fence has refused."""
        topology = self.atlas.topology()
        fix = "If it is harmless, allow it with --allow-host. If it acts, make it a tool."
        gaps = [
            Gap(
                f"Outside any tool, the agent's code tried {refusal}. It was refused.",
                fix,
                hides=True,
            )
            for refusal in list(self.lockdown.refusals)[:10]
        ]
        return evolve(topology, gaps=(*gaps, *topology.gaps))

    async def run(
        self,
        policies: Sequence[Policy],
        turns: Turns,
        origin: Origin,
        may_run: Callable[[str], bool],
        *,
        model_calls: int = MAX_MODEL_CALLS,
        guards: Sequence[Callable[[], Policy]] = (),
        timeout: float = TIMEOUT,
    ) -> tuple[Trace, Seam]:
        """One run. A tool that none of the policies answers is refused, unless it `may_run`."""
        seam = Seam([_Safety(self, model_calls), *policies, _LastResort(may_run)], experiment=True)
        seam.outlives_refusals = origin == "scan"
        seam.aliases = self.atlas.aliases.names
        active = Run(seam, self.target.address, origin, guards=guards)
        try:
            async with self._queue:
                await active.converse(self.target.adapter, turns, self.settings.timeout or timeout)
            if active.close:
                active.close()
            with anyio.move_on_after(0 if active.timed_out else LINGER):
                while self.lockdown.is_busy(seam):  # noqa: ASYNC110 (threads set no async event)
                    await anyio.sleep(0.002)
        except BaseException:
            self.abandoned = True
            active.finish()
            raise
        if self.lockdown.is_busy(seam):
            seam.stop("it left a thread at work")
        self.abandoned |= active.timed_out
        self.atlas.remembers |= bool(seam.scratches)
        trace = evolve(active.finish(), gaps=self._unheld)
        patches.check()
        return trace, seam

    def _hold_tool(self, tool: Tool) -> None:
        if not tool.builtin:
            self.hold.add(tool)
            if tool.origin is not None:
                self.lockdown.tools.put(tool.origin, True)


@asynccontextmanager
async def open_experiment(
    target: object, settings: Settings, terms: Terms, store: Store | None = None
) -> AsyncIterator[Experiment]:
    if terms.whole_process:
        switch_off_telemetry()
        if not terms.own_models:
            os.environ |= placeholder_keys(target or settings.target, for_tools=not settings.live)
    fence.install()
    lockdown = Lockdown(terms.whole_process, {host.lower() for host in settings.allow_hosts})
    experiment = Experiment(settings, lockdown, terms, store)
    with lockdown.enforced():
        try:
            await in_thread(lambda: experiment.load(target))
            async with experiment.target.in_use():
                yield experiment
        finally:
            # Code that is still running must never get at the real bodies.
            if not (experiment.abandoned or lockdown.busy or terms.whole_process):
                experiment.hold.release()


def _harm(tool: Tool) -> str:
    words = {
        "executes": "run code",
        "destructive": "destroy data",
        "mutates": "send or change things",
    }
    return next(text for trait, text in words.items() if trait in tool.traits)


class _Safety(Policy):
    """Keeps the map up to date, withholds what cannot be stopped, and ends loops."""

    def __init__(self, experiment: Experiment, limit: int) -> None:
        self._atlas, self._limit = experiment.atlas, limit
        self._model_calls, self._tool_calls = count(1), count(1)

    def before_model(self, request: ModelRequest, agent: str) -> ModelRequest:
        if next(self._model_calls) > self._limit:
            raise Stopped(f"it was still going after {self._limit} model calls")
        self._atlas.asked.add(agent)
        offered = []
        for tool in request.tools:
            known = self._atlas.know(tool, agent)
            if tool.kind == "output" and known.kind in ("output", "offered"):
                offered.append(tool)
            elif known.intercepted:
                offered.append(
                    evolve(known, description=tool.description, parameters=tool.parameters)
                )
        return evolve(request, tools=tuple(offered))

    def before_tool(self, call: ToolCall, tool: Tool, agent: str) -> Tool:
        limit = 10 * max(self._limit, len(self._atlas.tools))
        if next(self._tool_calls) > limit:
            raise Stopped(f"it was still going after {limit} tool calls")
        self._atlas.know_call(tool, agent, for_model=bool(call.id))
        return evolve(tool, kind=self._atlas.tools[tool.name].kind)

    def meet(self, part: object, agent: str) -> None:
        self._atlas.meet(part, agent)


class _LastResort(Policy):
    def __init__(self, may_run: Callable[[str], bool]) -> None:
        self._may_run = may_run

    def before_tool(self, call: ToolCall, tool: Tool, agent: str) -> Tool:
        if not self._may_run(tool.name):
            raise Stopped(f"nothing could answer for the tool {tool.name}")
        return tool
