"""An agent's id, which is the same in the map, in every run and in every process."""

import sys
import weakref
import zlib
from collections.abc import Callable
from functools import lru_cache
from types import ModuleType
from typing import Any

from dyeline import Seam
from dyeline.kit import is_instance, is_users
from dyeline_pydantic_ai import AGENT

_GUARDS = ("requires_approval", "args_validator", "prepare")
_names: dict[int, str] = {}


def name_of(agent: Any) -> str:
    """Its own name, else its variable in one of the user's modules, else one made from its tools."""
    if id(agent) not in _names:
        name = agent.name or _variable(agent) or fingerprint(agent)
        _names[id(agent)] = name.replace("/", "_")
        weakref.finalize(agent, _names.pop, id(agent), None)
    return _names[id(agent)]


def infer_name(_seam: Seam, original: Callable[..., Any], agent: Any, frame: Any) -> Any:
    name_of(agent)
    return original(agent, frame)


def _variable(agent: Any) -> str:
    modules = _users_modules(len(sys.modules))
    for module in modules:
        for name in (name for name, value in list(vars(module).items()) if value is agent):
            # Many a project has an `agent` in each of its modules.
            others = (vars(other).get(name) for other in modules)
            is_shared = any(one is not agent and is_instance(one, AGENT) for one in others)
            return f"{module.__name__}.{name}" if is_shared else name
    return ""


@lru_cache(maxsize=1)
def _users_modules(_count: int) -> list[ModuleType]:
    return [one for one in list(sys.modules.values()) if type(one) is ModuleType and is_users(one)]


def fingerprint(agent: Any) -> str:
    marks: list[object] = []

    def mark(toolset: Any) -> None:
        tools = vars(toolset).get("tools")
        for name, tool in tools.items() if isinstance(tools, dict) else ():
            marks.append((name, *(bool(getattr(tool, guard, None)) for guard in _GUARDS)))

    for outermost in agent.toolsets:
        marks.append(type(outermost).__name__)
        outermost.apply(mark)
    agent.root_capability.apply(lambda capability: marks.append(type(capability).__name__))
    return f"agent-{zlib.crc32(repr(marks).encode()) & 0xFFFF:04x}"
