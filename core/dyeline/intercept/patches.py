"""Applies the plugins' patches. They stay for good, and do nothing outside a run."""

import pkgutil
from collections.abc import Callable
from functools import cache, partial, wraps
from importlib import metadata
from inspect import getattr_static, iscoroutinefunction, isfunction
from threading import RLock
from types import ModuleType
from typing import Any
from weakref import WeakSet

from dyeline.errors import DyelineError
from dyeline.hookspecs import Patch
from dyeline.intercept import fence, threads
from dyeline.intercept.imports import when_imported
from dyeline.intercept.lockdown import current_lockdown, refuse_stray
from dyeline.registry import registry
from dyeline.scope import current_seam

_lock = RLock()
_applied: set[Patch] = set()
_gates: WeakSet[Callable[..., Any]] = WeakSet()
_missing: list[Patch] = []
_resolve = cache(pkgutil.resolve_name)


def install() -> None:
    """Put every framework that is imported, now or later, on the seam."""
    _install(registry().version)


@cache
def _install(_plugins: int) -> None:
    with _lock:
        threads.install()
        for patch in (*threads.PATCHES, *fence.PATCHES, *registry().gather("dyeline_patches")):
            if patch not in _applied:
                _applied.add(patch)
                when_imported(patch.module, partial(_apply, patch))


def is_patched(cls: type, method: str) -> bool:
    """False for a method that a patch could not wrap, such as a static one."""
    return getattr_static(cls, method, None) in _gates


def check() -> None:
    """Refuse to go on with an experiment if a call could slip past the seam."""
    for patch in _missing:
        package = patch.module.partition(".")[0]
        names = metadata.packages_distributions().get(package, ())
        versions = ", ".join(f"{name} {metadata.version(name)}" for name in sorted(set(names)))
        raise DyelineError(
            f"{versions or package} is not supported: {patch.module}.{patch.path} is missing or has "
            "changed, so its calls cannot be held. Install a version that the plugin names."
        )


def _apply(patch: Patch, module: ModuleType) -> None:
    class_name, _, name = patch.path.rpartition(".")
    owner: Any = getattr(module, class_name, None) if class_name else module
    if not isfunction(getattr_static(owner, name, None)):
        if not patch.optional:
            _missing.append(patch)
    elif patch.subclasses:
        _replace_in_family(patch, owner, name)
        _watch_subclasses(owner, partial(_replace, patch, name=name))
    else:
        _replace(patch, owner, name)


def _replace(patch: Patch, owner: Any, name: str) -> None:
    original = getattr_static(owner, name)
    if isfunction(original) and original not in _gates:
        setattr(owner, name, _gate(patch, original))


def _replace_in_family(patch: Patch, cls: type[object], name: str) -> None:
    _replace(patch, cls, name)
    for subclass in type.__subclasses__(cls):
        _replace_in_family(patch, subclass, name)


def _watch_subclasses(base: Any, replace: Callable[[type], None]) -> None:
    before = vars(base).get("__init_subclass__")

    def init_subclass(cls: Any, /, **kwargs: Any) -> None:
        if before:
            before.__func__(cls, **kwargs)
        else:
            super(base, cls).__init_subclass__(**kwargs)
        replace(cls)

    base.__init_subclass__ = classmethod(init_subclass)


def _in_experiment() -> bool:
    """In a longer-lived process, what the target builds on import must still work afterwards."""
    seam, lockdown = current_seam(), current_lockdown()
    return bool((seam and seam.experiment) or (lockdown and lockdown.everywhere))


def _gate(patch: Patch, original: Callable[..., Any]) -> Callable[..., Any]:
    def route(*args: Any, **kwargs: Any) -> Any:
        if patch.muted and _in_experiment():
            return None
        seam = current_seam()
        if seam is None and patch.tool_body:
            refuse_stray(args[0])
        if seam is None or (patch.experiments_only and not seam.experiment) or not patch.wrapper:
            return original(*args, **kwargs)
        wrapper = _resolve(patch.wrapper) if isinstance(patch.wrapper, str) else patch.wrapper
        return wrapper(seam, original, *args, **kwargs)

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        if patch.muted and _in_experiment():
            return None
        if patch.unfenced:
            with fence.unfenced():
                return await route(*args, **kwargs)
        return await route(*args, **kwargs)

    gate = wraps(original)(awaited if iscoroutinefunction(original) else route)
    _gates.add(gate)
    return gate
