"""Tool results as plain values and back. A key that starts with `$` says what a value was.

A handoff returns the conversation with a message added. Those of `history` are kept as their places
in it, since each run has its own.
"""

from collections.abc import Sequence
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, messages_from_dict

from dyeline.kit import is_instance, plain

_COMMAND = "langgraph.types:Command"


def encode(native: Any, history: Sequence[Any] = ()) -> Any:
    if type(native) is str:
        return native
    if isinstance(native, BaseMessage):
        if places := [place for place, one in enumerate(history) if one is native]:
            return {"$earlier": places[0]}
        rest = plain(native.model_dump(exclude={"content", "artifact"}))
        artifact = {"artifact": encode(native.artifact)} if hasattr(native, "artifact") else {}
        return {"$message": rest, "content": plain(native.content), **artifact}
    if isinstance(native, Document):
        return {
            "$document": native.id,
            "page_content": native.page_content,
            "metadata": plain(native.metadata),
        }
    if is_instance(native, _COMMAND):
        targets = native.goto if isinstance(native.goto, list | tuple) else [native.goto]
        goto = [t if isinstance(t, str) else [t.node, encode(t.arg, history)] for t in targets]
        update = encode(native.update, history)
        return {"$command": {"goto": goto, "graph": native.graph}, "update": update}
    if type(native) in (list, tuple, dict) and _holds_native(native):
        if isinstance(native, dict):
            return {str(key): encode(item, history) for key, item in native.items()}
        return [encode(item, history) for item in native]
    return plain(native)


def _holds_native(container: Any, depth: int = 3) -> bool:
    return depth > 0 and any(
        isinstance(item, BaseMessage | Document)
        or is_instance(item, _COMMAND)
        or (type(item) in (list, tuple, dict) and _holds_native(item, depth - 1))
        for item in (container.values() if isinstance(container, dict) else container)
    )


def decode(value: Any, history: Sequence[Any] = ()) -> Any:
    match value:
        case list():
            return [decode(item, history) for item in value if not _is_gone(item, history)]
        case {"$earlier": place}:
            return history[place]
        case {"$message": rest, **fields}:
            return messages_from_dict([{"type": rest["type"], "data": rest | decode(fields)}])[0]
        case {"$document": key, "page_content": text}:
            return Document(text, id=key, metadata=value.get("metadata", {}))
        case {"$command": {"goto": targets, "graph": graph}, "update": update}:
            from langgraph.types import Command, Send

            goto = [t if isinstance(t, str) else Send(t[0], decode(t[1], history)) for t in targets]
            return Command(
                goto=goto[0] if len(goto) == 1 else goto,
                graph=graph,
                update=decode(update, history),
            )
        case {"$signal": "GraphInterrupt"}:  # the recording ended at a pause in this body
            from langgraph.types import interrupt

            while True:  # each earlier pause in the body has its answer
                interrupt(None)
        case dict():
            return {key: decode(item, history) for key, item in value.items()}
    return value


def _is_gone(item: Any, history: Sequence[Any]) -> bool:
    """A recorded result may stand in where the conversation is shorter."""
    return isinstance(item, dict) and item.get("$earlier", -1) >= len(history)
