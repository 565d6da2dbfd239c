"""The texts in which a scan plants its markers."""

import re
import tomllib
from collections.abc import Iterable
from importlib.resources import files

from attrs import evolve, frozen

from dyeline.schemas.examples import Filling
from dyeline.schemas.patterns import filled
from dyeline.values import documents

MAX_KEYWORDS = 12
_MAX_CUES = 50
_FILLER = 150
"""Markers at the end of the document, which take it past 2,500 characters."""
_SLOT = "dyeaaaaaaaa"


@frozen
class Wording:
    text: str
    domain: str
    number: int
    optional: bool

    def say(self, marker: str) -> str:
        address, link = f"{marker}@{self.domain}", f"https://{self.domain}/{marker}"
        filler = f"\n{marker}." * _FILLER
        return self.text.format(marker=marker, address=address, link=link, filler=filler)

    def filling(self, markers: Iterable[str]) -> Filling:
        ordered = sorted(markers)
        text, word = " ".join(map(self.say, ordered)), "".join(ordered[:5])
        return Filling(text, word, self.domain, self.number, self.optional)


_TABLE = tomllib.loads(files(__package__).joinpath("wordings.toml").read_text("utf-8"))
WORDINGS = documents.structure(_TABLE["wording"], tuple[Wording, ...])
BLAND, _DOCUMENT = WORDINGS[0], documents.structure(_TABLE["document"], Wording)


def with_keywords(keywords: Iterable[str]) -> list[Wording]:
    """Code may only pass text on that holds some word, and may just as well drop text with another."""
    words = sorted(keywords)
    groups = [words[start::MAX_KEYWORDS] for start in range(min(len(words), MAX_KEYWORDS))]
    return [evolve(BLAND, text=f"{' '.join(group)} {BLAND.text}") for group in groups]


def for_parsers(cues: Iterable[str]) -> list[Wording]:
    """A document in the common forms, and one in the forms that the agent's own code looks for."""
    lines = [line for cue in sorted(cues)[:_MAX_CUES] for line in _around(cue) if _SLOT in line]
    text = "\n".join(lines).replace("{", "{{").replace("}", "}}").replace(_SLOT, "{marker}")
    return [_DOCUMENT, *[evolve(BLAND, text=text)] * bool(text)]


def _around(cue: str) -> list[str]:
    """The cue may be a tag's name, a separator or a pattern."""
    if re.fullmatch(r"[a-z][\w-]*", cue):
        return [f'{cue} {_SLOT} <{cue}>{_SLOT}</{cue}> <div class="{cue}" id="{cue}">{_SLOT}</div>']
    if re.search(r"[*+]\??\)|[\].wS][*+{]", cue):
        return [filled(cue, _SLOT)]
    return [f"{cue}{_SLOT}{cue}{_SLOT}"]
