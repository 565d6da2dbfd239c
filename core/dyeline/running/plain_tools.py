"""Has a real run record the plain functions that an experiment would hold, or it could not be replayed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dyeline.flows.atlas import Atlas
from dyeline.identities import Identities
from dyeline.intercept.bodies import Hold
from dyeline.running.target import Target
from dyeline.topology import Tool

_found: Identities[list[Tool]] = Identities()


def plain_tools(target: Target) -> list[Tool]:
    """Looked for once. Missing one only leaves its calls out of the trace."""
    if (tools := _found.get(target.agent)) is None:
        atlas = Atlas()
        with suppress(Exception):  # an agent that cannot be mapped can still be run
            atlas.add(target.adapter.describe(), target.agent)
        tools = _found.put(target.agent, list(atlas.plain.values()))
    return tools


@contextmanager
def on_the_seam(tools: list[Tool]) -> Iterator[None]:
    hold = Hold()
    try:
        for tool in tools:
            hold.add(tool)
        yield
    finally:
        hold.release()
