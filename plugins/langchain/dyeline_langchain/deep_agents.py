"""The files of a deep agent, which are in the graph's state, in its store, or outside it."""

import asyncio
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

from deepagents.backends import CompositeBackend, StateBackend, StoreBackend
from deepagents.backends.protocol import EditResult, FileUploadResponse, WriteResult
from deepagents.middleware.filesystem import supports_execution

from dyeline import Seam
from dyeline_langchain.calls import CALL


def stays_in_state(tool: FunctionType) -> bool:
    """Whether one of the file tools can touch nothing but the graph's state."""
    backend = getattr(inspect.getclosurevars(tool).nonlocals.get("self"), "backend", None)
    if tool.__name__.endswith("execute"):
        return backend is not None and not supports_execution(backend)
    return type(backend) is StateBackend


def write(_seam: Seam, original: Callable[..., Any], backend: Any, /, *args: Any, **kw: Any) -> Any:
    """Middleware sets long results and old messages aside in files, with no tool call."""
    is_live_tool = CALL.get()[0] is not None
    if is_live_tool or isinstance(backend, CompositeBackend | StateBackend | StoreBackend):
        return original(backend, *args, **kw)
    target = args[0] if args else kw.get("file_path") or kw["files"]
    done: Any = (
        [FileUploadResponse(path) for path, _ in target]
        if original.__name__.endswith("upload_files")
        else EditResult(path=target, occurrences=1)
        if original.__name__.endswith("edit")
        else WriteResult(path=target)
    )
    return asyncio.sleep(0, done) if inspect.iscoroutinefunction(original) else done
