"""Where a target lives: its file, and that file's git commit."""

import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType

from dyeline.intercept.fence import unfenced
from dyeline.running.modules import is_file, split
from dyeline.source.ownership import is_installed, is_users

_homes: dict[int, tuple[ModuleType, str]] = {}


def address_in(module: ModuleType, attribute: str) -> str:
    file = vars(module).get("__file__")
    if not file:
        return ""
    place = module.__name__ if is_installed(file) else Path(os.path.relpath(file)).as_posix()
    return f"{place}:{attribute}"


def address_of(agent: object, module: ModuleType | None = None) -> str:
    """The agent's name in `module`, or else in one of the user's modules, if it has one."""
    home = _homes.get(id(agent))
    if module or not home or vars(home[0]).get(home[1]) is not agent:
        # A module that imports the agent is listed before the one that makes it.
        modules = [module] if module else reversed(users_modules())
        names = (
            (one, name) for one in modules for name, obj in list(vars(one).items()) if obj is agent
        )
        if not (home := next(names, None)):
            return ""
        _homes[id(agent)] = home
    return address_in(*home)


def users_modules() -> list[ModuleType]:
    """Those that are loaded, and that have a file."""
    modules = (one for one in list(sys.modules.values()) if type(one) is ModuleType)
    return [one for one in modules if vars(one).get("__file__") and is_users(one)]


def same_agent(address: str, named: str) -> bool:
    """Whether a trace's target is the one that the user names, with or without its attribute."""
    (place, attribute), (wanted, wanted_attribute) = split(address), split(named)
    alike = place == wanted or (is_file(wanted) and Path(place).resolve() == Path(wanted).resolve())
    return bool(address) and alike and (not attribute or wanted_attribute in ("", attribute))


def commit_of(address: str) -> str:
    return _commit(split(address)[0], os.getcwd())  # noqa: PTH109 (a Path costs more)


@cache
def _commit(place: str, working_folder: str) -> str:
    """Asked once, since the code that a process has loaded does not change."""
    folder = Path(working_folder, place).parent if place.endswith(".py") else working_folder
    words = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno"]
    with unfenced(), suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(words, cwd=folder, capture_output=True, timeout=5, check=True)  # noqa: S603
        lines = done.stdout.decode(errors="replace").splitlines()
        commit = lines[0].removeprefix("# branch.oid ")
        changed = any(not line.startswith("#") for line in lines)
        return "" if commit == "(initial)" else commit + "-dirty" * changed
    return ""
