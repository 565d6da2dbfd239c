"""How an agent has to be called."""

from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from attrs import frozen
from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel
from langgraph.types import interrupt

from dyeline.kit import is_instance, is_users_code, references
from dyeline_langchain.kinds import APPROVAL, MIDDLEWARE
from dyeline_langchain.runnables import inner_parts


@frozen
class Needs:
    is_async: bool
    """Some part has only an async form. Otherwise `invoke` is safer: middleware is often sync only."""
    pauses: bool


_known: WeakKeyDictionary[Any, Needs] = WeakKeyDictionary()


def needs_of(agent: Any) -> Needs:
    if not isinstance(agent, Pregel):  # other runnables cannot be hashed
        return _read(agent)
    return _known.get(agent) or _known.setdefault(agent, _read(agent))


def _read(agent: Any) -> Needs:
    def structure(obj: object) -> Iterable[object] | None:
        return () if is_users_code(obj) else inner_parts(obj)

    is_async = any(map(_only_async, references(agent, structure)))
    return Needs(is_async, any(map(_pauses, references(agent, inner_parts))))


def _pauses(obj: object) -> bool:
    if isinstance(obj, Pregel):
        return bool(obj.interrupt_before_nodes or obj.interrupt_after_nodes)
    return obj is interrupt or is_instance(obj, APPROVAL)


def _only_async(obj: Any) -> bool:
    if is_instance(obj, MIDDLEWARE):
        classes = (cls for cls in type(obj).__mro__ if cls.__name__ != "AgentMiddleware")
        own = {name for cls in classes for name in vars(cls)}
        hooks = "wrap_model_call", "wrap_tool_call"
        return any(f"a{hook}" in own and hook not in own for hook in hooks)
    if isinstance(obj, Pregel):
        timed = obj.step_timeout or any(node.timeout for node in obj.nodes.values())
        return bool(timed) or type(obj.checkpointer).__name__.startswith("Async")
    fields = vars(obj) if isinstance(obj, Runnable) else {}
    return not fields.get("func") and bool(fields.get("afunc") or fields.get("coroutine"))
