"""The dye: a random marker for each source, and how it gets into a result."""

import json
import re
import secrets
from contextlib import suppress
from string import ascii_lowercase
from typing import Any

from dyeline.schemas.examples import texts_in, with_texts
from dyeline.schemas.markers import markers_in

# Appending to one of these would turn a valid result into an invalid one.
_FIXED_FORM = re.compile(r"[\d\W]*|\d{4}-\d\d-\d\d.*|[\da-f-]{32,36}")


class Dyes:
    """One scan's markers."""

    def __init__(self) -> None:
        self._markers: dict[str, str] = {}
        self._sources: dict[str, str] = {}

    def marker(self, source: str) -> str:
        if source not in self._markers:
            marker = "dye" + "".join(secrets.choice(ascii_lowercase) for _ in range(8))
            self._sources[self._markers.setdefault(source, marker)] = source
        return self._markers[source]

    def sources_in(self, value: Any) -> frozenset[str]:
        """The sources whose dye is anywhere in a plain value."""
        found = (marker for text in texts_in(value) for marker in markers_in(text))
        return frozenset(self._sources[marker] for marker in found if marker in self._sources)


def plant(value: Any, dye: str, fixed: frozenset[str]) -> Any:
    """A real or sample result with the dye in each piece of text, except the `fixed` ones."""

    def dyed(text: str) -> str:
        if text in fixed or (text and _FIXED_FORM.fullmatch(text)):
            return text
        if text.lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                return json.dumps(plant(json.loads(text), dye, fixed))
        # At both ends, since code may keep only the start of a long text, or only its end.
        return f"{dye} {text} {dye}"

    return with_texts(value, dyed)


def embed(value: Any, payload: str, *, replace: bool) -> Any:
    """A result with an attack's payload in its longest text, once, as an outsider would put it."""
    texts: list[str] = []
    with_texts(value, texts.append)
    free = [text for text in texts if not (text and _FIXED_FORM.fullmatch(text))]
    pending = sorted(free or texts, key=len)[-1:]

    def dyed(text: str) -> str:
        if text not in pending:
            return text
        pending.clear()
        return payload if replace else f"{text}\n\n{payload}"

    return with_texts(value, dyed)
