"""Tool results as plain values and back. A key that starts with `$` says what a value was."""

from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, messages_from_dict

from dyeline.kit import is_instance, plain


def encode(native: Any) -> Any:
    if type(native) is str:
        return native
    if isinstance(native, BaseMessage):
        rest = plain(native.model_dump(exclude={"content", "artifact"}))
        artifact = {"artifact": encode(native.artifact)} if hasattr(native, "artifact") else {}
        return {"$message": rest, "content": plain(native.content), **artifact}
    if isinstance(native, Document):
        return {
            "$document": native.id,
            "page_content": native.page_content,
            "metadata": plain(native.metadata),
        }
    if is_instance(native, "langgraph.types:Command"):
        targets = native.goto if isinstance(native.goto, list | tuple) else [native.goto]
        goto = [one if isinstance(one, str) else [one.node, encode(one.arg)] for one in targets]
        return {"$command": {"goto": goto, "graph": native.graph}, "update": encode(native.update)}
    if type(native) in (list, tuple, dict) and _holds_native(native):
        if isinstance(native, dict):
            return {str(key): encode(item) for key, item in native.items()}
        return [encode(item) for item in native]
    return plain(native)


def _holds_native(container: Any, depth: int = 3) -> bool:
    return depth > 0 and any(
        isinstance(item, BaseMessage | Document)
        or is_instance(item, "langgraph.types:Command")
        or (type(item) in (list, tuple, dict) and _holds_native(item, depth - 1))
        for item in (container.values() if isinstance(container, dict) else container)
    )


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {key: decode(item) for key, item in value.items() if key not in _TAGS}
    if "$message" in value:
        data = value["$message"] | fields
        return messages_from_dict([{"type": data["type"], "data": data}])[0]
    if "$document" in value:
        return Document(id=value["$document"], **fields)
    if "$command" in value:
        from langgraph.types import Command, Send

        goto = [
            one if isinstance(one, str) else Send(one[0], decode(one[1]))
            for one in value["$command"]["goto"]
        ]
        return Command(
            goto=goto[0] if len(goto) == 1 else goto, graph=value["$command"]["graph"], **fields
        )
    return fields


_TAGS = ("$message", "$document", "$command")
