"""Worker processes on this machine."""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from threading import Lock, Thread
from typing import IO, cast

from dyeline.errors import DyelineError
from dyeline.intercept.fence import unfenced

MAX_LOSSES = 4
"""A job that was in flight at the end of this many processes is taken to be the cause."""
_PARTING = 10.0
"""Seconds that a worker gets to end what its adapter has started."""
_MARK = "DYELINE_WORKER"


class Worker:
    """Carries out jobs, any number at once, in a process that it starts again if that is lost."""

    def __init__(self, setup: bytes) -> None:
        if _MARK in os.environ:
            raise DyelineError(
                'A worker cannot start workers. Put that call under `if __name__ == "__main__":`.'
            )
        self._setup, self._lock, self._closed = setup, Lock(), False
        self._process = _Process(setup)

    def carry_out(self, lessons: Sequence[bytes], job: bytes) -> bytes:
        for _ in range(MAX_LOSSES):
            with self._lock:
                if self._closed:
                    raise DyelineError("The workers were closed.")
                if self._process.lost:
                    self._process.close()
                    self._process = _Process(self._setup)
                process = self._process
            if (reply := process.send(lessons, job).result()) is not None:
                return reply
        raise DyelineError(
            f"A worker ended {MAX_LOSSES} times over one run, last with the exit code "
            f"{process.close()}. The agent may crash its process, or run out of memory."
        )

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._process.close()


class Processes:
    """The executor of `--workers`."""

    def __init__(self, width: int, setup: bytes) -> None:
        self.width = width
        self._loads = {Worker(setup): 0 for _ in range(width)}
        self._lock = Lock()

    def carry_out(self, lessons: Sequence[bytes], job: bytes) -> bytes:
        with self._lock:
            worker = min(self._loads, key=self._loads.__getitem__)
            self._loads[worker] += 1
        try:
            return worker.carry_out(lessons, job)
        finally:
            with self._lock:
                self._loads[worker] -= 1

    def close(self) -> None:
        for worker in self._loads:
            worker.close()


class _Process:
    """multiprocessing would import the user's main script again, before the fence is up."""

    def __init__(self, setup: bytes) -> None:
        self.lost = False
        self._waiting: dict[int, Future[bytes | None]] = {}
        self._numbers, self._taught = count(), 0
        self._lock, self._pen = Lock(), Lock()
        with unfenced():
            # In a session of its own, so that Ctrl-C is for the parent to act on.
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "dyeline.workers"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {_MARK: "1"},
                start_new_session=True,
            )
        self._jobs = cast(IO[bytes], self._child.stdin)
        self._write(setup)
        Thread(target=self._listen, name="dyeline replies", daemon=True).start()

    def send(self, lessons: Sequence[bytes], job: bytes) -> "Future[bytes | None]":
        """The reply is None if the process ended first."""
        reply: Future[bytes | None] = Future()
        with self._lock:
            if self.lost:
                reply.set_result(None)
                return reply
            self._waiting[number := next(self._numbers)] = reply
        with self._pen:
            for lesson in lessons[self._taught :]:
                self._write((None, lesson))
                self._taught += 1
            self._write((number, job))
        return reply

    def close(self) -> int:
        if not self._pen.locked():  # or else the process has stopped reading
            with suppress(OSError):
                self._jobs.close()
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(_PARTING)
        self._child.kill()
        return self._child.wait()

    def _write(self, message: object) -> None:
        with suppress(OSError, ValueError):  # it has ended, and the listener tells of that
            pickle.dump(message, self._jobs)
            self._jobs.flush()

    def _listen(self) -> None:
        with cast(IO[bytes], self._child.stdout) as replies, suppress(EOFError, pickle.PickleError):
            while True:
                number, reply = pickle.load(replies)  # noqa: S301 (from our own child)
                self._waiting.pop(number).set_result(reply)
        with self._lock:
            self.lost = True
        while self._waiting:
            self._waiting.popitem()[1].set_result(None)
