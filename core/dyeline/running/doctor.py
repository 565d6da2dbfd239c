"""`doctor`: what is installed, and what to do about what is not."""

import platform
from collections.abc import Iterator
from importlib.metadata import entry_points, packages_distributions, version
from typing import Literal

from attrs import frozen

from dyeline.errors import DyelineError
from dyeline.registry import registry
from dyeline.running.environment import catalogue, how_to_install


@frozen
class Check:
    name: str
    status: Literal["ok", "missing", "broken"]
    detail: str
    """The version, or else what to do."""


@frozen
class Checkup:
    checks: tuple[Check, ...]


def doctor() -> Checkup:
    """The versions of dyeline, its plugins, and their frameworks and runtimes. No agent is run."""
    python = Check("python", "ok", platform.python_version())
    return Checkup(tuple(dict.fromkeys((python, *_plugins(), *_frameworks()))))


def _plugins() -> Iterator[Check]:
    entries = {entry.name: entry.dist for entry in entry_points(group="dyeline")}
    for name, dist in sorted(entries.items(), key=lambda item: item[1].name if item[1] else ""):
        if error := registry().failed.get(name):
            yield Check(dist.name if dist else name, "broken", f"{error}. Install it again.")
        elif dist:
            yield Check(dist.name, "ok", dist.version)
    known = {"dask", "importers", "models", "reports"}
    known.update(catalogue()["plugins"].values(), catalogue()["targets"].values())
    for name in sorted(known - entries.keys()):
        yield Check(f"dyeline-{name}", "missing", how_to_install(name))


def _frameworks() -> Iterator[Check]:
    kinds, owners = registry().frameworks, packages_distributions()
    packages = {*catalogue()["plugins"], *(package for kind in kinds for package in kind.packages)}
    for name in sorted({name for package in packages for name in owners.get(package, ())}):
        yield Check(name, "ok", version(name))
    for kind in sorted(kinds, key=lambda kind: kind.name):
        try:
            if kind.runtime:
                yield Check(kind.name, "ok", kind.runtime())
        except DyelineError as error:
            yield Check(kind.name, "missing", str(error))
