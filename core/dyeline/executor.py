"""The protocol for carrying out trials and replays in other processes."""

from collections.abc import Sequence
from typing import Protocol


class Executor(Protocol):
    """Takes jobs to workers, and brings back the replies. It reads neither.

    One that has its own way to reach other machines calls `dyeline.kit.Worker` there.
    """

    @property
    def width(self) -> int:
        """How many workers there are."""

    def carry_out(self, lessons: Sequence[bytes], job: bytes) -> bytes:
        """Blocks, and is called from many threads. If a worker is lost, another takes the job.

        A worker must get the `lessons` before the job. From call to call, more may be appended.
        """

    def close(self) -> None:
        """End the workers, and with them the calls that still wait."""
