"""When two runs' values count as the same."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any

from dyeline.model import Message
from dyeline.prose import as_text
from dyeline.store.redaction import HIDDEN, PLACEHOLDER

_IDS = r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?<= at )0x[\da-f]{6,}"
_TIME = r"[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?"

_DASHED = re.compile(r"-[\da-f]{2,4}-")
"""Is in each UUID and date, and far quicker to look for."""
_encode = json.JSONEncoder(sort_keys=True, ensure_ascii=False).encode


@lru_cache(maxsize=64)
def _noise(*dates: date) -> re.Pattern[str]:
    days = {str(one + timedelta(days=n)) for one in dates for n in (-1, 0, 1)}
    return re.compile(rf"{_IDS}|(?:{'|'.join(sorted(days))})(?:{_TIME})?")


class Likeness:
    """Texts are alike if they differ only in UUIDs, memory addresses and readings of the clock."""

    def __init__(self, *started: str) -> None:
        """A date counts as a reading of the clock if it is within a day of one of these times."""
        moments = (datetime.fromisoformat(one) if one else datetime.now(UTC) for one in started)
        self._noise = _noise(*(moment.date() for moment in moments))
        self._messages: dict[Message, str] = {}

    def of(self, value: Any) -> str:
        """What is left of a redacted value to compare."""
        text = _encode(value).replace(PLACEHOLDER, HIDDEN)
        return self._noise.sub("*", text) if " at 0x" in text or _DASHED.search(text) else text

    def of_message(self, message: Message) -> str:
        if (known := self._messages.get(message)) is None:
            known = self._messages[message] = self.of(as_plain(message))
        return known

    def knows(self, message: Message) -> bool:
        return message in self._messages

    def of_prompt(self, messages: Sequence[Message]) -> tuple[str, ...]:
        texts = list(map(self.of_message, messages))
        for places in _twins(messages):
            for place, text in zip(places, sorted(texts[one] for one in places), strict=True):
                texts[place] = text
        return tuple(texts)


def _twins(messages: Sequence[Message]) -> Iterable[list[int]]:
    """The results of equal calls that were made side by side. A race decides which gets which."""
    kinds = {
        call.id: (number, call.name, repr(call.args))
        for number, message in enumerate(messages)
        if len(message.calls) > 1
        for call in message.calls
    }
    places = defaultdict(list)
    for place, message in enumerate(messages) if kinds else ():
        if message.role == "tool" and message.call_id in kinds:
            places[kinds[message.call_id]].append(place)
    return places.values()


def as_plain(message: Message) -> dict[str, Any]:
    """Without the ids of calls, which are new in each run."""
    calls = (
        {"calls": [[call.name, dict(call.args)] for call in message.calls]} if message.calls else {}
    )
    return {"role": message.role, "text": message.text, **calls}


def fits(recorded: str, current: str) -> bool:
    """Whether the texts agree in all that the recording does not hide."""
    first, *middle = recorded.split(HIDDEN)
    if not middle or not current.startswith(first):
        return recorded == current
    last, position = middle.pop(), len(first)
    for piece in middle:
        if (position := current.find(piece, position)) < 0:
            return False
        position += len(piece)
    return current.endswith(last) and position <= len(current) - len(last)


def difference(before: Any, after: Any, where: str = "") -> str:
    """The first place in which two plain values differ, in words."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in {**before, **after}:
            place = f"{where}.{key}".lstrip(".")
            if key not in before or key not in after:
                return f"{place} is {'new' if key in after else 'missing'}"
            if before[key] != after[key]:
                return difference(before[key], after[key], place)
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            if pair[0] != pair[1]:
                return difference(*pair, f"{where}[{index}]")
    texts = [as_text(before), as_text(after)]
    same = next(
        (n for n, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), min(map(len, texts))
    )
    old, new = (_excerpt(text, same) for text in texts)
    if type(before) is not type(after) and old == new:
        old, new = json.dumps(before), json.dumps(after)
    return f"{where or 'it'} was {old}, and is now {new}"


def _excerpt(text: str, around: int) -> str:
    start, stop = max(0, around - 30), around + 60
    return f'"{"..." * (start > 0)}{text[start:stop]}{"..." * (stop < len(text))}"'
