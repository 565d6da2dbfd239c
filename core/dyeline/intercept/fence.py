"""Keeps an agent's other code from opening a connection or starting a process."""

import socket
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from types import FrameType
from typing import Any

from dyeline.hookspecs import Patch
from dyeline.intercept.lockdown import current_lockdown
from dyeline.scope import SCOPE, setting

_LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}
_SENDS = {"socket.connect", "socket.sendto", "socket.sendmsg"}
_PROCESSES = {
    "subprocess.Popen",
    "os.system",
    "os.exec",
    "os.posix_spawn",
    "os.spawn",
    "os.fork",
    "os.forkpty",
    "os.startfile",
}
_WATCHED = frozenset(_LOOKUPS | _SENDS | _PROCESSES)

# These ask the machine about itself (`uname -p`, `ldconfig -p`) on behalf of many libraries.
_PROBES = {"platform", "ctypes.util", "uuid"}


def unfenced() -> AbstractContextManager[None]:
    """Let the code in the block through the fence."""
    return setting(SCOPE, SCOPE.get()._replace(unfenced=True))


@cache
def install() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    # Every audited event in the process comes here, for good: leave quickly.
    if event not in _WATCHED:
        return
    lockdown = current_lockdown()
    if lockdown is None or SCOPE.get().unfenced:
        return
    if event in _PROCESSES:
        if not _probing(sys._getframe(1)):
            _refuse(f"starting a process ({args[0] if args else 'fork'})")
        return
    address = args[1] if event in _SENDS else args[:2]
    if address is None or (event in _LOOKUPS and address[0] in (None, socket.gethostname())):
        return
    host, port = (*address, None)[:2] if isinstance(address, tuple) else (address, None)
    host = (host.decode(errors="replace") if isinstance(host, bytes) else str(host)).lower()
    place = f"{host}:{port}" if port else host
    allowed = {host, place} & lockdown.hosts
    if not allowed:
        _refuse(f"a connection to {place}")
    if event in _LOOKUPS:
        # The connection that follows names an address, and no longer the host.
        with unfenced(), suppress(OSError):
            found = {str(entry[4][0]) for entry in socket.getaddrinfo(host, None)}
            lockdown.hosts |= {ip if host in allowed else f"{ip}:{port}" for ip in found}


def _probing(frame: FrameType | None) -> bool:
    while frame and frame.f_globals.get("__name__") == "subprocess":
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("__name__") in _PROBES


def _refuse(what: str) -> None:
    if lockdown := current_lockdown():
        # Clients wrap or swallow the error, so the refusal is noted here.
        lockdown.note(what)
        raise PermissionError(f"dyeline's fence refused {what}")


def _refused(what: str, module: str, *paths: str) -> list[Patch]:
    def wrapper(_seam: object, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if not SCOPE.get().unfenced:
            _refuse(what)
        return original(*args, **kwargs)

    return [Patch(module, path, wrapper, experiments_only=True) for path in paths]


_PROCESS, _INTERPRETER = "starting a process (multiprocessing)", "running another interpreter"
# multiprocessing's spawn raises no audit event, and a pool that is already up starts nothing.
# Another interpreter in this process has neither the audit hook nor the held tools.
PATCHES = (
    *_refused(_PROCESS, "multiprocessing.process", "BaseProcess.start"),
    *_refused(_PROCESS, "concurrent.futures.process", "ProcessPoolExecutor.submit"),
    *_refused(_INTERPRETER, "concurrent.futures.interpreter", "InterpreterPoolExecutor.submit"),
    *_refused(
        _INTERPRETER,
        "concurrent.interpreters",
        *(f"Interpreter.{method}" for method in ("exec", "call", "call_in_thread")),
    ),
)
