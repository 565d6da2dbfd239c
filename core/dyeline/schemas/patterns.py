"""Text that fits a regular expression."""

import re
from collections.abc import Iterable
from re import _parser  # type: ignore[attr-defined]
from string import printable
from typing import Any

_CLASSES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s"}


def matching(pattern: str, word: str, length: int = 0) -> str | None:
    """A short match that holds `word` if the pattern leaves room for it, or None if none is found."""
    try:
        tree = _parser.parse(pattern)
    except re.error:  # JSON schemas use another dialect
        return None
    for wanted in (word, word.upper(), "a" * length, "1" * length, ""):
        unplaced = [wanted] if wanted else []
        text = _spell(tree, unplaced)
        if not unplaced and re.search(pattern, text):
            return text
    return None


def filled(pattern: str, word: str) -> str:
    """A text of the pattern's form, with the word wherever that leaves room for it."""
    try:
        return _spell(_parser.parse(pattern), [word] * len(pattern))
    except re.error:
        return ""


def _spell(tree: Iterable[tuple[Any, Any]], unplaced: list[str]) -> str:
    text = ""
    for operation, value in tree:
        if operation.name.endswith("REPEAT"):
            least, most, item = value
            if unplaced and len(unplaced[0]) <= most and all(_fits(item, c) for c in unplaced[0]):
                word = unplaced.pop()
                text += word.ljust(least, word[-1])
            else:
                text += "".join(_spell(item, unplaced) for _ in range(least))
        elif operation.name == "SUBPATTERN":
            text += _spell(value[-1], unplaced)
        elif operation.name == "BRANCH":
            text += _spell(value[1][0], unplaced)
        elif operation.name == "LITERAL":
            text += chr(value)
        else:
            text += next((c for c in "1a" + printable if _fits([(operation, value)], c)), "")
    return text


def _fits(items: Any, character: str) -> bool:
    """Whether a single-character pattern takes this character."""
    if len(items) != 1:
        return False
    ((operation, value),) = items
    name: str = operation.name
    match name:
        case "ANY":
            return True
        case "LITERAL" | "NOT_LITERAL":
            return bool(value == ord(character)) == (name == "LITERAL")
        case "RANGE":
            return bool(value[0] <= ord(character) <= value[1])
        case "CATEGORY":
            inside = re.match(_CLASSES[value.name.rpartition("_")[2]], character)
            return bool(inside) != ("_NOT_" in value.name)
        case "IN":
            negated: bool = value[0][0].name == "NEGATE"
            return any(_fits([item], character) for item in value) != negated
    return False
