"""Tells which modules a function may import when it runs, and imports none of them."""

import dis
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType

from dyeline.source.ownership import is_installed

MAX_LEVELS = 4
"""How far below the known start of a computed name its module is looked for."""
_IMPORT = dis.opmap["IMPORT_NAME"]
_LOADERS = "import_module", "__import__"
_START = re.compile(r"\w[\w.]*")


def imported_by(function: FunctionType) -> Iterator[str]:
    """Its inner functions count too."""
    scope = function.__globals__
    for code in codes_in(function.__code__):
        yield from _in_statements(code, scope.get("__package__"))
        for name in code.co_names:
            if name in _LOADERS or scope.get(name) is import_module:
                for start in _starts(code, name):
                    yield from _users_modules(start)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """The code and its inner functions'."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def _threes(code: CodeType) -> Iterator[tuple[dis.Instruction, ...]]:
    steps = [s for s in dis.get_instructions(code) if s.opname not in ("EXTENDED_ARG", "PUSH_NULL")]
    return zip(steps, steps[1:], steps[2:], strict=False)


@lru_cache(maxsize=4096)
def _in_statements(code: CodeType, package: str | None) -> list[str]:
    found: list[str] = []
    for level, members, step in _threes(code) if _IMPORT in code.co_code[::2] else ():
        if step.opcode == _IMPORT:
            with suppress(ImportError):  # a relative import outside a package
                module = resolve_name("." * level.argval + step.argval, package)
                found += module, *(f"{module}.{name}" for name in members.argval or ())
    return found


def _starts(code: CodeType, loader: str) -> set[str]:
    """How each name that the code gives to the loader starts, as far as its text tells."""
    starts = set()
    for step, given, after in _threes(code):
        if step.opname.startswith("LOAD") and step.argval == loader:
            is_text = given.opname == "LOAD_CONST" and after.opname != "LOAD_ATTR"
            found = _START.match(str(given.argval)) if is_text else None
            starts.add(found[0] if found else "")
    return starts or {""}


def _users_modules(start: str) -> Iterator[str]:
    *packages, last = start.split(".")
    yield from (".".join(packages[: n + 1]) for n in range(len(packages)))
    for root in (Path(entry).absolute() for entry in sys.path):
        if not is_installed(str(root)):
            yield from _below(root.joinpath(*packages), start.removesuffix(last), last, MAX_LEVELS)


def _below(folder: Path, package: str, start: str, levels: int) -> Iterator[str]:
    with suppress(OSError):
        for name, is_folder in _listed(folder, folder.stat().st_mtime_ns):
            if name.startswith(start):
                yield package + name
                if is_folder and levels > 1:
                    yield from _below(folder / name, f"{package}{name}.", "", levels - 1)


@lru_cache(maxsize=4096)
def _listed(folder: Path, _changed: int) -> list[tuple[str, bool]]:
    """A node is read again for each module that it imports, and its folders seldom change."""
    return [
        (name, not path.suffix)
        for path in folder.iterdir()
        if (name := path.name.removesuffix(".py")).isidentifier() and name[:2] != "__"
        if name != "node_modules" and (path.suffix or path.is_dir())
    ]
