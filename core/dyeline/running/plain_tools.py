"""Has a real run record the plain functions that an experiment would hold, or it could not be replayed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import ModuleType

from dyeline.flows.atlas import Atlas
from dyeline.identities import Identities
from dyeline.intercept.bodies import Hold
from dyeline.policy import Policy
from dyeline.running.target import Target
from dyeline.topology import Tool

type Found = tuple[list[Tool], list[str]]
"""An agent's plain functions, and the modules that could add to them."""
_found: Identities[Found] = Identities()


class PlainTools(Policy):
    def __init__(self, target: Target) -> None:
        self._target, self._hold = target, Hold()
        found = _found.get(target.agent)
        if found is None or any(module in sys.modules for module in found[1]):
            found = self._look()
        self._tools, self._awaited = found

    @contextmanager
    def on_the_seam(self) -> Iterator[list[Policy]]:
        """Gives the policies that the run needs for it."""
        try:
            self._add()
            yield [self] if self._awaited else []
        finally:
            self._hold.release()

    def meet(self, part: object, agent: str) -> None:
        if isinstance(part, ModuleType):
            self._tools, self._awaited = self._look()
            self._add()

    def _add(self) -> None:
        for tool in self._tools:
            self._hold.add(tool)

    def _look(self) -> Found:
        """Missing a function only leaves its calls out of the trace."""
        atlas = Atlas()
        with suppress(Exception):  # an agent that cannot be mapped can still be run
            atlas.add(self._target.adapter.describe(), self._target.agent)
        return _found.put(self._target.agent, ([*atlas.plain.values()], [*atlas.importers]))
