"""Gives each job to this process or to a worker, with the same result either way."""

import os
import sys
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from typing import Any

import anyio
from attrs import evolve

from dyeline.errors import DyelineError
from dyeline.executor import Executor
from dyeline.intercept import patches
from dyeline.intercept.fence import unfenced
from dyeline.registry import registry
from dyeline.running.address import address_of
from dyeline.running.environment import missing_plugin
from dyeline.running.experiment import Experiment, Terms, open_experiment
from dyeline.running.settings import Settings
from dyeline.scope import in_worker
from dyeline.source.ownership import is_installed
from dyeline.store.store import Store
from dyeline.topology import Gap
from dyeline.workers.jobs import Briefing, Job, Reply, Setup
from dyeline.workers.processes import Processes
from dyeline.workers.wire import pack, unpack


class Dispatcher:
    """Verdicts rest on this process's map, and safety on each worker's, so they are kept alike.

    A run that added to a worker's map is rehearsed here. If it adds to this map too, the rehearsal
    becomes a lesson, which every worker takes before its next job.
    """

    def __init__(self, experiment: Experiment, executor: Executor | None = None) -> None:
        self.experiment, self._executor = experiment, executor
        self._lessons = [pack(Briefing.of(experiment))] if executor else []
        self._rehearsing = anyio.Lock()
        self._seen: set[str] = set()

    def in_flight(self, for_each_process: int) -> int:
        """How many jobs to have under way."""
        width = self._executor.width if self._executor else 1
        return self.experiment.settings.concurrency or for_each_process * width

    def gaps(self) -> list[Gap]:
        fix = "Give every machine the same code, packages and variables."
        return [
            Gap(f"A worker came across the tool {name}, and this process did not.", fix, hides=True)
            for name in sorted(self._seen - self.experiment.atlas.tools.keys())
        ]

    async def carry_out[R](self, job: Job[R]) -> R:
        if not self._executor:
            return await job.run(self.experiment)
        with unfenced():
            send = partial(self._executor.carry_out, tuple(self._lessons), pack(job))
            reply: Reply = unpack(await in_worker(send))
        if reply.error:
            raise DyelineError(f"On a worker: {reply.error}")
        self.experiment.lockdown.refusals |= dict.fromkeys(reply.refusals)
        result: R = reply.result
        if reply.tools is not None and (rehearsal := job.rehearsal(result)):
            await self._learn(rehearsal, reply.tools)
        return result

    async def _learn(self, rehearsal: Job[Any], tools: frozenset[str]) -> None:
        atlas = self.experiment.atlas
        async with self._rehearsing:
            before = atlas.snapshot()
            await rehearsal.run(self.experiment)
            if atlas.snapshot() != before:
                self._lessons.append(pack(rehearsal))
        self._seen |= tools


@asynccontextmanager
async def open_dispatcher(
    target: object, settings: Settings, terms: Terms, store: Store
) -> AsyncIterator[Dispatcher]:
    with ExitStack() as stack:
        executor = None
        if settings.workers or settings.scheduler:
            # The workers import the agent while this process does.
            setup = _setup(target, settings, terms)
            executor = await _executor(settings, pack(setup))
            stack.callback(_close, executor)
        async with open_experiment(target, settings, terms, store) as experiment:
            yield Dispatcher(experiment, executor)


def _setup(target: object, settings: Settings, terms: Terms) -> Setup:
    target = settings.target if target is None else target
    named = os.fspath(target) if isinstance(target, str | os.PathLike) else None
    if target is None or not (named := named or address_of(target)):
        raise DyelineError(
            "Workers import the agent for themselves. Assign it to a variable at the top level of "
            'a file, and name that, as in "agent.py:agent".'
        )
    paths = tuple(path for path in sys.path if not is_installed(path))
    # Each job brings its own variant and taint rule.
    settings = evolve(settings, variants={}, taints=())
    return Setup(named, settings, evolve(terms, whole_process=True), os.getcwd(), paths)  # noqa: PTH109


def _close(executor: Executor) -> None:
    with unfenced():
        executor.close()


async def _executor(settings: Settings, setup: bytes) -> Executor:
    if settings.workers:
        return Processes(settings.workers, setup)
    patches.install()  # so that the threads of a cluster's client stay outside the fence
    with unfenced():
        connect = partial(registry().hook.dyeline_executor, address=settings.scheduler, setup=setup)
        executor: Executor | None = await in_worker(connect)
    if executor is None:
        raise missing_plugin("--scheduler", "dask")
    return executor
