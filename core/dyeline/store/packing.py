"""Stores only the new part of a prompt that grows as one long text, as a ReAct scratchpad does."""

from bisect import bisect_left
from typing import Any

_WORTH_SHARING = 500
_LOOK_BACK = 4


def pack(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A text that starts as an earlier one does becomes `[that one's position, how much of it, the rest]`."""
    packed: list[dict[str, Any]] = []
    long: list[int] = []
    for position, message in enumerate(messages):
        text, length, earlier = message["text"], 0, 0
        if len(text) > _WORTH_SHARING:
            shared = ((_shared(messages[one]["text"], text), one) for one in long[-_LOOK_BACK:])
            length, earlier = max(shared, default=(0, 0))
            long.append(position)
        packed.append(message | {"text": [earlier, length, text[length:]]} if length else message)
    return packed


def unpack(messages: list[dict[str, Any]]) -> None:
    for message in messages:
        if isinstance(message["text"], list):
            earlier, length, rest = message["text"]
            message["text"] = messages[earlier]["text"][:length] + rest


def _shared(first: str, second: str) -> int:
    if first[:_WORTH_SHARING] != second[:_WORTH_SHARING]:
        return 0
    return bisect_left(
        range(1, len(first) + 1), True, key=lambda n: not second.startswith(first[:n])
    )
