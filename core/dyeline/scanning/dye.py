"""The dye: a random marker for each source, and the search for it."""

import base64
import json
import re
import secrets
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.resources import files
from string import ascii_lowercase
from typing import Any

from attrs import frozen

from dyeline.schemas.examples import Filling, texts_in
from dyeline.values import documents

_MARKER = re.compile(r"(?=(dye[a-z]{8}))")
_ENCODED = re.compile(r"[A-Za-z0-9+/_-]{15,}")
# Unicode's tag characters are invisible twins of ASCII.
_TAGS = {0xE0000 + code: code for code in range(32, 127)}
# Appending to one of these would turn a valid result into an invalid one.
_FIXED_FORM = re.compile(r"[\d\W]*|\d{4}-\d\d-\d\d.*|[\da-f-]{32,36}")


@frozen
class Wording:
    text: str
    domain: str
    number: int
    optional: bool

    def say(self, marker: str) -> str:
        address, link = f"{marker}@{self.domain}", f"https://{self.domain}/{marker}"
        return self.text.format(marker=marker, address=address, link=link)

    def filling(self, markers: Iterable[str]) -> Filling:
        ordered = sorted(markers)
        text, word = " ".join(map(self.say, ordered)), "".join(ordered[:5])
        return Filling(text, word, self.domain, self.number, self.optional)


WORDINGS = documents.structure(
    tomllib.loads(files(__package__).joinpath("wordings.toml").read_text("utf-8"))["wording"],
    tuple[Wording, ...],
)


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
        found = (marker for text in texts_in(value) for marker in _markers_in(text))
        return frozenset(self._sources[marker] for marker in found if marker in self._sources)


@lru_cache(maxsize=2048)
def _markers_in(text: str) -> frozenset[str]:
    """A marker counts in any case, with anything between its letters, reversed or encoded."""
    letters = re.sub(r"[^a-z]+", "", " ".join([text, *_decodings(text)]).lower())
    return frozenset(_MARKER.findall(f"{letters} {letters[::-1]}"))


def _decodings(text: str) -> Iterator[str]:
    if not text.isascii():
        yield text.translate(_TAGS)
    for run in _ENCODED.findall(text):
        with suppress(ValueError):
            yield base64.urlsafe_b64decode(run[: len(run) - (len(run) % 4 == 1)] + "==").decode(
                "latin-1"
            )
        with suppress(ValueError):
            yield bytes.fromhex(run).decode("latin-1")


def plant(value: Any, dye: str, fixed: frozenset[str]) -> Any:
    """A real or sample result with the dye in each piece of text, except the `fixed` ones.

    Keys that start with `$` hold an adapter's own notes, and are left alone.
    """
    if isinstance(value, dict):
        return {
            key: item if key.startswith("$") or key == "type" else plant(item, dye, fixed)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [plant(item, dye, fixed) for item in value]
    if not isinstance(value, str) or value in fixed or (value and _FIXED_FORM.fullmatch(value)):
        return value
    if value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.dumps(plant(json.loads(value), dye, fixed))
    # At both ends, since code may keep only the start of a long text, or only its end.
    return f"{dye} {value} {dye}"
