"""Carries a policy's changes to a request over to the native call. The rest stays as it was."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from dyeline.model import Message, ModelRequest
from dyeline.topology import Tool


def rewritten_messages[N](
    before: ModelRequest, after: ModelRequest, natives: Sequence[N], write: Callable[[Message], N]
) -> list[N]:
    """`natives` holds the native form of each of `before`'s messages, and `write` makes new ones."""
    known = {id(message): native for message, native in zip(before.messages, natives, strict=True)}
    return [known[id(one)] if id(one) in known else write(one) for one in after.messages]


def withheld_tools(before: ModelRequest, after: ModelRequest) -> set[str]:
    return {tool.name for tool in before.tools} - {tool.name for tool in after.tools}


def redescribed_tools(before: ModelRequest, after: ModelRequest) -> dict[str, str]:
    """The new description of each tool that has one."""
    old = {tool.name: tool.description for tool in before.tools}
    return {
        t.name: t.description
        for t in after.tools
        if old.get(t.name, t.description) != t.description
    }


def _redescribed(spec: Any, descriptions: Mapping[str, str]) -> Any:
    if not isinstance(spec, dict):
        return spec
    if isinstance(spec.get("function"), dict):
        return spec | {"function": _redescribed(spec["function"], descriptions)}
    return (
        spec | {"description": descriptions[spec["name"]]}
        if spec.get("name") in descriptions
        else spec
    )


def rewritten_options(
    before: ModelRequest,
    after: ModelRequest,
    options: Mapping[str, Any],
    read_tools: Callable[[Any], Iterable[Tool]],
) -> dict[str, Any]:
    """For a call whose keyword arguments are named as in the chat-completions API."""
    changed = {**options, **after.settings}
    if after.model != before.model:
        changed["model"] = after.model
    if descriptions := redescribed_tools(before, after):
        for key in {"tools", "functions"} & changed.keys():
            changed[key] = [_redescribed(spec, descriptions) for spec in changed[key]]
    gone = withheld_tools(before, after)
    for key in {"tools", "functions"} & changed.keys() if gone else ():
        changed[key] = [s for s in changed[key] if gone.isdisjoint(t.name for t in read_tools(s))]
        if not changed[key]:
            for unused in (key, "tool_choice", "function_call", "parallel_tool_calls"):
                changed.pop(unused, None)
    return changed
