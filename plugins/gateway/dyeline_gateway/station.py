"""Keeps a runtime warm for as long as it is in use, and lends it to one run at a time."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from threading import Lock, RLock
from uuid import uuid4

import anyio

from dyeline import DyelineError, ModelReply, ModelRequest, Policy, Seam, Stopped
from dyeline_gateway.child import POLL, Crashed
from dyeline_gateway.process import Process
from dyeline_gateway.runtime import Runtime, Setup
from dyeline_gateway.turn import Turn
from dyeline_gateway.upstream import Upstream

START_LIMIT = 120.0


class Station:
    """Its callers may be on different event loops, so its locks are those of threads."""

    def __init__(self, runtime: Runtime, setup: Setup) -> None:
        self._runtime, self._setup = runtime, setup
        self._process: Process | None = None
        self._warm = False
        self._users = 0
        self._state, self._lent = RLock(), Lock()

    def hold(self) -> None:
        with self._state:
            self._users += 1

    def release(self) -> None:
        with self._state:
            self._users -= 1
            if not self._users:
                self._discard()

    async def warm(self) -> None:
        if not self._warm:
            async with self.lend():
                pass

    @asynccontextmanager
    async def lend(self) -> AsyncIterator[Process]:
        while not self._lent.acquire(blocking=False):  # noqa: ASYNC110
            await anyio.sleep(5 * POLL)
        try:
            process = self._process
            yield process if process and process.child.running else await self._start()
        except BaseException:
            self._discard()  # it may still be at work, and its calls must not land in the next run
            raise
        finally:
            self._lent.release()

    async def _start(self) -> Process:
        """Start it and take a first turn, which is slow, and which shows the tools that it has."""
        with self._state:
            self._discard()
            if not self._users:
                raise DyelineError(f"{self._runtime.name} runs only in a verb or in `async with`.")
            process = self._process = Process(self._runtime, self._setup)
        turn = Turn(Seam([_Greeter()]), self._runtime, self._setup, process.site, Upstream())
        try:
            with anyio.move_on_after(START_LIMIT):
                await process.ready()
                await process.say("Hello", str(uuid4()), turn)
                turn.finish()
                self._warm = True
                return process
            raise process.child.crash(f"was not ready within {START_LIMIT:g} seconds")
        except (Crashed, Stopped) as error:
            raise DyelineError(f"The runtime did not start. {error}") from error

    def _discard(self) -> None:
        with self._state:
            process, self._process, self._warm = self._process, None, False
            if process:
                process.close()


class _Greeter(Policy):
    def before_model(self, request: ModelRequest, agent: str) -> ModelReply:
        return ModelReply("Hello")
