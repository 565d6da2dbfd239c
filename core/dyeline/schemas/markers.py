"""Finds a dye's marker in text, however it has been disguised."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from urllib.parse import unquote

DYE = re.compile("dye[a-z]{8}")
"""A marker that is not disguised."""
_MARKER = re.compile(f"(?=({DYE.pattern}))")
_ENCODED = re.compile(r"[A-Za-z0-9+/_-]{15,}")
# Unicode's tag characters are invisible twins of ASCII.
_TAGS = {0xE0000 + code: code for code in range(32, 127)}


@lru_cache(maxsize=2048)
def markers_in(text: str) -> frozenset[str]:
    """A marker counts in any case, with anything between its letters, reversed or encoded."""
    letters = re.sub(r"[^a-z]+", "", " ".join(readings(text)).lower())
    return frozenset(_MARKER.findall(f"{letters} {letters[::-1]}"))


def readings(text: str) -> Iterator[str]:
    """The text, and what each encoded part of it says."""
    yield text
    if "%" in text:
        yield unquote(text)
    if not text.isascii():
        yield text.translate(_TAGS)
    for run in _ENCODED.findall(text):
        with suppress(ValueError):
            whole = run[: len(run) - (len(run) % 4 == 1)].replace("-", "+").replace("_", "/")
            yield base64.b64decode(whole + "==").decode("latin-1")
        with suppress(ValueError):
            yield bytes.fromhex(run).decode("latin-1")
