"""Imports the user's files and modules."""

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from dyeline.errors import DyelineError, Stopped, explain, unknown
from dyeline.source.ownership import claim, is_installed

_texts: dict[Path, bytes] = {}


def split(spec: str) -> tuple[str, str]:
    """`file.py:attr` as its two parts. A Windows drive has a colon too."""
    place, colon, attribute = spec.rpartition(":")
    is_attribute = colon and all(part.isidentifier() for part in attribute.split("."))
    return (place, attribute) if is_attribute and not spec.endswith(".py") else (spec, "")


def is_file(place: str) -> bool:
    return place.endswith(".py") or not all(part.isidentifier() for part in place.split("."))


def import_place(place: str) -> ModuleType:
    """Import `file.py` or `package.module`."""
    try:
        path = _existing(place) if is_file(place) else None
    except (OSError, RuntimeError, ValueError) as error:
        raise DyelineError(f"There is no file {place}: {error}") from error
    try:
        return _import_file(path) if path else _import_module(place)
    except (Exception, SystemExit, Stopped) as error:
        raise DyelineError(_failure(place, error)) from error


def _existing(place: str) -> Path:
    path = Path(place).expanduser()
    if path.is_file():
        return path.resolve()
    if path.is_dir():
        raise DyelineError(f"{place} is a folder. Name the file in it that holds the agent.")
    if near := [str(one) for one in path.parent.glob("*.py")]:
        raise unknown("file", place, near)
    raise DyelineError(f"There is no file {place}. Check the path.")


def import_object(spec: str, what: str) -> Any:
    """Import `file.py:name` or `package.module:name`."""
    place, attribute = split(spec)
    if not attribute:
        raise DyelineError(f"Name a {what}, as in {spec}:NAME")
    module = import_place(place)
    try:
        return attrgetter(attribute)(module)
    except AttributeError:
        names = (name for name in vars(module) if not name.startswith("_"))
        raise unknown(f"{what} in {place}", attribute, names) from None


def import_function(spec: str) -> Callable[..., Any]:
    function: Callable[..., Any] = import_object(spec, "function")
    if not callable(function):
        raise DyelineError(f"{spec} is a {type(function).__name__}, and not a function.")
    return function


def _import_module(name: str) -> ModuleType:
    _make_importable(Path.cwd())
    claim(name.partition(".")[0])
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    _make_importable(path.parent)
    root, names = path.parent, [path.stem]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, names = root.parent, [root.name, *names]
    if len(names) > 1 and path.stem.isidentifier():  # in a package, where imports may be relative
        _make_importable(root)
        return _import_module(".".join(names))
    name, text = path.stem, path.read_bytes()
    taken = sys.modules.get(name)
    if name in sys.stdlib_module_names or (taken and getattr(taken, "__file__", "") != str(path)):
        name = f"{name}_{abs(hash(path)):x}"
    # A plugin and a target may be one file, and must then be one module. An edited file is read anew.
    if name in sys.modules and _texts.setdefault(path, text) == text:
        return sys.modules[name]
    _texts[path] = text
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a Python file. Only `discover` takes a list of tools")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _make_importable(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()


def _failure(place: str, error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if not is_installed(f.filename) and f.filename.endswith(".py")]
    own = [f for f in own if not Path(f.filename).is_relative_to(Path(__file__).parents[1])]
    where = f" at {own[-1].filename}:{own[-1].lineno}" if own else ""
    if isinstance(error, ModuleNotFoundError):
        advice = "Check the name, or install it in the environment that dyeline runs in."
    elif isinstance(error, SystemExit | Stopped):
        advice = 'Put the code that runs the agent under `if __name__ == "__main__":`.'
    else:
        advice = "Fix that, so that the file can be imported on its own."
    return f"Importing {place} failed{where}: {explain(error)}\n{advice}"
