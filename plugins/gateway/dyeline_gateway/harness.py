"""The adapter for a runtime that dyeline starts itself."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, ClassVar, Self
from uuid import uuid4

from attrs import evolve, frozen

from dyeline import Capabilities, DyelineError, Gap, Outcome, Seam, Task, ToolCall, Topology
from dyeline.kit import function_tool, unknown
from dyeline_gateway.exchange import topology_of
from dyeline_gateway.fixtures import FIXTURES, reader
from dyeline_gateway.rules import denied_by
from dyeline_gateway.runtime import Runtime, Setup, Site
from dyeline_gateway.station import Station
from dyeline_gateway.turn import Turn
from dyeline_gateway.upstream import Upstream


@frozen
class _Session:
    key: str
    site: Site
    calls: dict[str, ToolCall]


class Harness:
    """A verb keeps the runtime warm for its length, and `async with` for several verbs."""

    runtime: ClassVar[Runtime]
    capabilities: Capabilities

    def __init__(
        self,
        *,
        policy: str | os.PathLike[str] | None = None,
        deny: Iterable[str] = (),
        ask: Iterable[str] = (),
        read: bool = False,
        model: str = "",
        tools: Iterable[Callable[..., Any]] = (),
    ) -> None:
        """`tools` are plain functions to serve in the fixtures' place."""
        served = tuple(map(function_tool, tools)) or FIXTURES
        names = [tool.name for tool in served]
        denied, gated = ({one} if isinstance(one, str) else set(one) for one in (deny, ask))
        for name in sorted((denied | gated).difference(names)):
            raise unknown("tool", name, names)
        if policy is not None:
            denied |= denied_by(Path(policy), self.runtime, names)
        if denied.issuperset(names):
            raise DyelineError(f"The policy leaves none of the tools: {', '.join(names)}.")
        self.setup = Setup(served, tuple(sorted(denied)), tuple(sorted(gated)), read)
        self.station = Station(self.runtime, self.setup)
        self._upstream = Upstream(model)

    def describe(self) -> Topology:
        name, setup = self.runtime.name, self.setup
        fix = f"Deny it in {name}'s tool policy, or have it ask for approval."
        tools = [evolve(tool, fix=fix) for tool in setup.tested]
        tools += [reader(self.runtime.reader)] * setup.reads
        gap = Gap(f"{name} runs with these tools alone. Those of your own profile are not tested.")
        return evolve(topology_of(tools), gaps=(gap,), serial=True)

    async def __aenter__(self) -> Self:
        self.station.hold()
        try:
            await self.station.warm()
        except BaseException:
            self.station.release()
            raise
        return self

    async def __aexit__(self, *_error: object) -> None:
        self.station.release()

    async def run(self, task: Task, seam: Seam) -> Outcome:
        name, earlier = self.runtime.name, task.state
        if not (task.text or "").strip() or task.input:
            raise DyelineError(f"{name} takes a task's text, and no other input or answer.")
        async with self.station.lend() as process:
            lost = earlier and earlier.site is not process.site
            session = earlier or _Session(str(uuid4()), process.site, {})
            turn = Turn(
                seam,
                self.runtime,
                self.setup,
                process.site,
                self._upstream,
                calls=session.calls,
                probing=task.made_up,
            )
            output = "" if lost else await process.say(task.text or "", session.key, turn)
        if lost:
            raise DyelineError(
                f"{name} has ended, and this conversation with it. Give all the turns to one `run`, "
                "or keep the harness open with `async with`."
            )
        turn.finish()
        return Outcome(output, evolve(session, calls=turn.calls))
