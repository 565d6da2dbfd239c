"""What an agent needs around it: its plugin, and the variables that let it be built with no key."""

import atexit
import gc
import os
import re
import shutil
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any
from uuid import uuid4

from dyeline.errors import DyelineError
from dyeline.intercept.fence import unfenced
from dyeline.registry import registry
from dyeline.running.modules import split
from dyeline.store.redaction import PLACEHOLDER

_YOUNG = 50_000
_KEY_IN_SOURCE = re.compile(rb"[\"']([A-Z][A-Z\d_]*_(?:KEY|TOKEN))[\"']")


@cache
def catalogue() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("catalogue.toml").read_text("utf-8"))


def switch_off_telemetry() -> None:
    os.environ |= registry().named("dyeline_environment")


@contextmanager
def collecting_less() -> Iterator[None]:
    """A framework is a great many objects that all stay, and going over them takes a tenth of a scan."""
    young, *older = gc.get_threshold()
    gc.set_threshold(young and max(young, _YOUNG), *older)
    try:
        yield
    finally:
        if young < _YOUNG:
            gc.set_threshold(young, *older)


@cache
def scratch_path() -> Path:
    """A place for a framework's own files, which goes with this process. It does not exist yet."""
    atexit.register(remove_scratch)
    return Path(tempfile.gettempdir(), f"dyeline-{uuid4().hex}")


def remove_scratch() -> None:
    with unfenced():
        shutil.rmtree(scratch_path(), ignore_errors=True)


def placeholder_keys(target: object, *, for_tools: bool) -> dict[str, str]:
    """Stand-ins for the keys that are not set. A live tool needs its real one, perhaps from a file."""
    names = catalogue()["placeholders"]["keys"].split()
    if for_tools:
        names += catalogue()["placeholders"]["tool_keys"].split()
        place = split(os.fspath(target))[0] if isinstance(target, str | os.PathLike) else ""
        with suppress(OSError, ValueError):  # it is no file, or its import will say what is wrong
            names += [name.decode() for name in _KEY_IN_SOURCE.findall(Path(place).read_bytes())]
    return {name: PLACEHOLDER for name in names if not os.environ.get(name)}


@contextmanager
def stand_in_keys(target: object) -> Iterator[None]:
    """Placeholder keys for the length of a block, in a process that has other work to do."""
    added = placeholder_keys(target, for_tools=True)
    os.environ |= added
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def real_key(name: str) -> str:
    """The variable's value, unless it is only a placeholder."""
    value = os.environ.get(name, "")
    return "" if value == PLACEHOLDER else value


def how_to_install(plugin: str) -> str:
    names = *catalogue()["needs"].get(plugin, ()), plugin
    return f"From dyeline's repository: pip install {' '.join(f'./plugins/{n}' for n in names)}"


def missing_plugin(what: str, plugin: str) -> DyelineError:
    cause = registry().failed.get(plugin)
    install = f"is not installed. {how_to_install(plugin)}"
    return DyelineError(
        f"{what} needs a plugin, and dyeline-{plugin} {f'failed to load: {cause}' if cause else install}"
    )
