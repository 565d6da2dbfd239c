"""Tells the user's code from a library's."""

import inspect
import re
import sys
import sysconfig
from functools import cache, partial
from types import FunctionType, ModuleType
from typing import Any

_packages: set[str] = set()
_STANDARD = sysconfig.get_path("stdlib")
_LIBRARIES = re.compile(r"[/\\](site|dist)-packages([/\\]|$)")
_BUGS = (ArithmeticError, AttributeError, LookupError, TypeError, ConnectionError, TimeoutError)
_LIMIT = re.compile("Limit|Budget|Quota|Timeout")


def claim(package: str) -> None:
    """Count a package as the user's, even where it is installed among the libraries."""
    _packages.add(package)


def unwrapped(function: Any) -> Any:
    """What is under a callable's partials, bindings and decorators."""
    while isinstance(function, partial):
        function = function.func
    function = getattr(function, "__func__", function)
    return inspect.unwrap(function) if isinstance(function, FunctionType) else function


def is_instance(obj: object, *classes: str) -> bool:
    """`isinstance` for classes given as "module:Class", which imports nothing."""
    for path in classes:
        module, _, name = path.partition(":")
        cls = getattr(sys.modules.get(module), "__dict__", {}).get(name)
        if cls in type(obj).__mro__:
            return True
    return False


def is_users(obj: object) -> bool:
    """Whether a function, module or class, or else the object's class, is the user's."""
    if isinstance(obj, ModuleType):
        return _owns(obj.__name__, vars(obj).get("__file__") or next(iter(_folders(obj)), None))
    if inspect.isroutine(obj) or isinstance(obj, partial):
        return is_users_code(unwrapped(obj))
    name = (obj if isinstance(obj, type) else type(obj)).__module__
    return is_users(sys.modules[name]) if name in sys.modules else name != "builtins"


def is_users_code(function: object) -> bool:
    """Whether this very function is the user's, whatever it wraps."""
    return isinstance(function, FunctionType) and _owns(
        function.__globals__.get("__name__", ""), function.__code__.co_filename
    )


def is_tripwire(error: BaseException) -> bool:
    """Whether a guard means to refuse by this error. A built-in one could as well be a bug in it."""
    if type(error) is PermissionError:  # with a number, it comes from the system
        return error.errno is None and not str(error).startswith("dyeline")
    is_limit = any(_LIMIT.search(cls.__name__) for cls in type(error).__mro__)
    return is_users(type(error)) and not (is_limit or isinstance(error, _BUGS))


def _folders(module: ModuleType) -> Any:
    return vars(module).get("__path__", ())


def _owns(module: str, file: str | None) -> bool:
    package = module.partition(".")[0]
    if package in _packages or package == "__main__":
        return True
    return file is not None and package.partition("_")[0] != "dyeline" and not is_installed(file)


@cache
def is_installed(file: str) -> bool:
    return file.startswith((_STANDARD, "<frozen")) or _LIBRARIES.search(file) is not None
