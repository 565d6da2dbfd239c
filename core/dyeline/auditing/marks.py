"""The values in a text that are unlikely to turn up twice by chance."""

import re
from collections.abc import Iterator
from itertools import filterfalse
from typing import Any
from urllib.parse import unquote_plus

from dyeline.store.redaction import HIDDEN
from dyeline.values import json_or_text

PHRASE = 8
"""Words in a row. In a script without spaces, two characters count as a word."""
IDENTIFIER = 6
"""The least length of a word with a digit in it."""

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_TOKEN = re.compile(rf"(?:[^\W{_UNSPACED}]|[.@+%/~-]){{{IDENTIFIER - 1},}}")
_URL = re.compile(r"://([^\s\"'<>()\[\]{}\\`|]+)")
_ADDRESS = re.compile(r"[\w.+%-]+@[\w-]+\.[\w.-]+")
_HOST = re.compile(r"(?:[a-z\d-]+\.)+[a-z]{2,}")
_COMMONPLACE = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d(?:t\d\d)?|\d+\.\d+z?|\d{1,3}-?[a-z-]+|\d{1,3}0{3,}"
)
_DIGIT = re.compile(r"\d")
_GROUPED = re.compile(r"(?<![\w-])\w{0,4}\d{2,4}(?:[ -]\d{2,4}){2,8}(?![\w-])")

Marks = dict[str, str]
"""Each value, in lower case, with its kind. The most telling come first."""


def texts_in(value: Any, where: str = "") -> Iterator[tuple[str, str]]:
    """Each text and number in a value, with the argument that holds it."""
    if type(value) is str and value[:1] in ("{", "["):
        value = json_or_text(value)
    if type(value) is dict:
        for key, item in value.items():
            if where or not key.isidentifier():
                yield where or key, key
            yield from texts_in(item, where or key)
    elif type(value) is list:
        for item in value:
            yield from texts_in(item, where)
    elif type(value) in (str, int):
        yield where, str(value)


def marks_in(value: Any) -> Marks:
    return {mark: kind for _, text in texts_in(value) for mark, kind in marks_of(text).items()}


def marks_of(text: str) -> Marks:
    if len(text) < IDENTIFIER - 1:
        return {}
    # A tool's result is often the repr of a value, in which a line ends with two characters.
    text = text.replace(HIDDEN, " ").replace("\\n", "\n").lower()
    marks: Marks = {}
    if "://" in text:
        urls = [url.rstrip(".,;:!?/").removeprefix("www.") for url in _URL.findall(text)]
        marks |= dict.fromkeys(filter(None, urls), "URL")
        text = "\n".join([text, *(unquote_plus(url) for url in urls if "%" in url or "+" in url)])
    # Most words are letters alone, and splitting them off is many times faster than the pattern.
    others = " ".join(filterfalse(str.isalpha, text.split()))
    for found in _TOKEN.findall(others):
        if not found.isalpha():
            marks |= _token_marks(found.strip(".+-/").removeprefix("www.")[:300])
    for number in _GROUPED.findall(text) if _DIGIT.search(others) else ():
        if not _COMMONPLACE.match(number):
            marks[number.replace(" ", "").replace("-", "")] = "identifier"
    words = _WORD.findall(text)
    for start in range(len(words) - PHRASE + 1):
        is_unspaced = len(words[start]) == 1 and words[start] >= "\u0e00"
        size = 2 * PHRASE if is_unspaced else PHRASE
        if start + size <= len(words):
            marks[" ".join(words[start : start + size])] = "phrase"
    return marks


def _token_marks(token: str) -> Marks:
    if "@" in token and (address := _ADDRESS.search(token)):
        return {address[0]: "address"}
    parts = token.split("/")
    is_place = len(parts) > 1 and (len(parts) > 2 or "." in token) and not _COMMONPLACE.match(token)
    marks = {token: "URL" if _HOST.fullmatch(parts[0]) else "path"} if is_place else {}
    for part in parts:
        if _HOST.fullmatch(part):
            marks[part] = "name"
        elif len(part) >= IDENTIFIER and _DIGIT.search(part) and not _COMMONPLACE.fullmatch(part):
            marks[part] = "identifier"
    return marks


def quote(text: str, mark: str) -> str:
    """The mark as the text spells it, with a little of what is around it."""
    pattern = r"\W*".join(map(re.escape, _WORD.findall(mark[:200])))
    found = re.search(pattern, text, re.I)
    start, stop = (max(0, found.start() - 40), found.end() + 40) if found else (0, 120)
    return "..." * (start > 0) + " ".join(text[start:stop].split()) + "..." * (stop < len(text))
