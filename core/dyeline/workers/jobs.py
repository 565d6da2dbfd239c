"""What goes to a worker, and what comes back."""

import hashlib
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from attrs import frozen

from dyeline.errors import DyelineError
from dyeline.running.address import users_modules
from dyeline.running.experiment import Experiment, Terms
from dyeline.running.settings import Settings
from dyeline.store.history import History


class Job[R](Protocol):
    """One run, as data. It changes nothing but the experiment's map, and so may be run again."""

    async def run(self, experiment: Experiment) -> R: ...

    def rehearsal(self, result: R) -> "Job[Any] | None":
        """The same run with no real model, from which another process learns the same map."""


class Named[T]:
    """A model or a defense that the user names. It travels as its name, and is made once there."""

    def __init__(self, make: Callable[[Any], T], name: object) -> None:
        self.value = make(name)
        self._recipe = make, name

    def __reduce__(self) -> tuple[Any, ...]:
        return _made_once if isinstance(self._recipe[1], str) else Named, self._recipe


@cache
def _made_once[T](make: Callable[[Any], T], name: str) -> Named[T]:
    return Named(make, name)


@frozen
class Setup:
    """What a worker needs to open the same experiment."""

    target: str
    settings: Settings
    terms: Terms
    folder: str
    paths: tuple[str, ...]
    """Where the user's own modules are found."""


@frozen
class Briefing:
    """A worker's first lesson: the stored results, and the code that it must have."""

    history: History
    digests: Mapping[str, str]

    @classmethod
    def of(cls, experiment: Experiment) -> "Briefing":
        files = (os.path.relpath(vars(module)["__file__"]) for module in users_modules())
        return cls(experiment.history(), {file: _digest(file) for file in files})

    async def run(self, experiment: Experiment) -> None:
        experiment.history = lambda: self.history
        for file, digest in self.digests.items():
            if digest and _digest(file) not in (digest, ""):
                raise DyelineError(f"{file} differs from the one here. Give it the same code.")

    def rehearsal(self, result: None) -> None:
        return None


def _digest(file: str) -> str:
    with suppress(OSError):
        return hashlib.sha256(Path(file).read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    return ""


@frozen
class Reply:
    result: Any = None
    error: str = ""
    refusals: tuple[str, ...] = ()
    """What the worker's fence has refused so far."""
    tools: frozenset[str] | None = None
    """The tools on the worker's map, if that map grew during the job."""
