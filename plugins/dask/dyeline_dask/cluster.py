"""The client's side: each job is one Dask task."""

from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any
from uuid import uuid4

import distributed

from dyeline import DyelineError
from dyeline.kit import explain
from dyeline_dask import tasks

PATIENCE = 30.0
"""Seconds to wait for the scheduler, and for a first or a new worker."""


class Cluster:
    def __init__(self, address: str, setup: bytes) -> None:
        self._address, self._experiment, self._setup = address, uuid4().hex, setup
        connect: Any = distributed.Client
        try:
            self._client = connect(address, timeout=PATIENCE, set_as_default=False)
        except (OSError, ValueError) as error:
            raise DyelineError(f"No Dask scheduler answers at {address}: {error}") from error
        try:
            self._require_worker()
            self.width = self._teach(())
        except BaseException:
            self.close()
            raise

    def carry_out(self, lessons: Sequence[bytes], job: bytes) -> bytes:
        # As the task's dependencies, the lessons would draw every task to the one worker with them.
        try:
            while (reply := self._submit(job, len(lessons))) is None:
                self._teach(lessons)
        except (CancelledError, distributed.KilledWorker, ImportError, OSError) as error:
            raise DyelineError(
                f"The cluster at {self._address} could not finish a run: {explain(error)}"
            ) from error
        return reply

    def _submit(self, job: bytes, lessons: int) -> bytes | None:
        task = self._client.submit(tasks.carry_out, self._experiment, job, lessons, pure=False)
        while True:
            with suppress(TimeoutError):
                reply: bytes | None = task.result(timeout=PATIENCE)
                return reply
            self._require_worker()

    def _teach(self, lessons: Sequence[bytes]) -> int:
        """Returns the number of workers."""
        given = self._experiment, self._setup, lessons
        results = self._client.run(tasks.teach, *given, on_error="return")
        for worker, error in results.items():
            if error and not isinstance(error, OSError):  # that one has just left
                raise DyelineError(
                    f"The Dask worker {worker} cannot be used: {explain(error)}. It needs the same "
                    "Python and packages as this process, with dyeline-dask."
                )
        return len(results) or 1

    def close(self) -> None:
        with suppress(OSError, CancelledError):  # the workers will then close when they are idle
            self._client.run(tasks.close, self._experiment, on_error="ignore")
        self._client.close()

    def _require_worker(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            raise DyelineError(
                f"The cluster at {self._address} has no worker. Start one with: dask worker ADDRESS"
            ) from None
