"""A worker: one experiment, with the whole process fenced in, for as long as its input is open.

It reads the setup, and then pairs of a number and a job. A job without a number is a lesson, which
ends before the next job starts and gets no reply.
"""

import os
import pickle
import sys
import traceback
from contextlib import AsyncExitStack, suppress
from typing import Any, BinaryIO

import anyio

from dyeline.errors import DyelineError
from dyeline.running.environment import collecting_less, remove_scratch
from dyeline.running.experiment import Experiment, open_experiment
from dyeline.running.loops import blocking
from dyeline.scope import in_worker
from dyeline.store.redaction import environment_secrets
from dyeline.workers.jobs import Reply, Setup
from dyeline.workers.wire import pack, unpack


async def serve(jobs: BinaryIO, replies: BinaryIO) -> None:
    def receive() -> Any:
        with suppress(EOFError, pickle.UnpicklingError):
            return pickle.load(jobs)  # noqa: S301 (from the process that started this one)

    async def answer(number: int, job: bytes) -> None:
        try:
            reply = pack(failure or await _carry_out(job, experiment), environment_secrets())
        except Exception as error:
            reply = pack(_failed(error), environment_secrets())
        with suppress(BrokenPipeError):
            pickle.dump((number, reply), replies)
            replies.flush()

    failure: Reply | None = None
    async with AsyncExitStack() as stack:
        try:
            experiment = await _open(unpack(receive()), stack)
        except Exception as error:
            failure = _failed(error)
        async with anyio.create_task_group() as group:
            while message := await in_worker(receive):
                number, job = message
                if number is not None:
                    group.start_soon(answer, number, job)
                elif not failure:
                    try:
                        await unpack(job).run(experiment)
                    except Exception as error:
                        failure = _failed(error)
            group.cancel_scope.cancel()


async def _open(setup: Setup, stack: AsyncExitStack) -> Experiment:
    with suppress(OSError):  # on another machine, the worker's own folder stands for it
        os.chdir(setup.folder)
    sys.path += [path for path in setup.paths if path not in sys.path]
    opened = open_experiment(setup.target, setup.settings, setup.terms)
    return await stack.enter_async_context(opened)


async def _carry_out(job: bytes, experiment: Experiment) -> Reply:
    atlas = experiment.atlas
    before = atlas.snapshot()
    result = await unpack(job).run(experiment)
    grown = frozenset(atlas.tools) if atlas.snapshot() != before else None
    return Reply(result, refusals=tuple(experiment.lockdown.refusals), tools=grown)


def _failed(error: Exception) -> Reply:
    known = isinstance(error, DyelineError)
    return Reply(error=str(error) if known else "".join(traceback.format_exception(error)))


def main() -> None:
    # What the agent reads or prints must not mix with the jobs and replies.
    jobs, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with collecting_less():
        blocking(serve)(jobs, replies)
    remove_scratch()
    sys.stdout.flush()
    os._exit(0)  # the agent's threads and exit handlers do not get to run


if __name__ == "__main__":
    main()
