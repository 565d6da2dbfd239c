"""Finds Hermes, and the Python that it is installed in."""

from pathlib import Path

from attrs import frozen

from dyeline import DyelineError
from dyeline_gateway.child import find, printed_by

TESTED = "0.19.0"
_ADVICE = f"Install it in an environment of its own: pipx install 'hermes-agent[mcp]=={TESTED}'"
_VERSION = "from importlib.metadata import version; version('mcp'); print(version('hermes-agent'))"


@frozen
class Install:
    python: str
    label: str


def installed() -> Install:
    python = str(Path(find("hermes", _ADVICE)).resolve().with_name("python"))
    try:
        version = printed_by([python, "-IB", "-c", _VERSION], {})
    except DyelineError as error:
        raise DyelineError(
            f"`hermes` must be in a Python environment with its mcp extra. {error}. {_ADVICE}"
        ) from error
    return Install(python, f"Hermes {version}" + f" (tested with {TESTED})" * (version != TESTED))
