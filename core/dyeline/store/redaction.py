"""Takes credentials out of whatever is stored or shown."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

HIDDEN = "[redacted]"
PLACEHOLDER = "dyeline-placeholder"
"""The stand-in key of an experiment, which is no secret."""

_NAME = (
    r"(?:api[_-]?key|access[_-]?key|secret(?:[_-]?key)?|private[_-]?key|passw(?:or)?d|passphrase"
    r"|(?<!page_)(?<!page)(?<!next_)(?<!next)token|authorization|cookie|credentials?)"
)
_SECRET_KEY = re.compile(rf"{_NAME}$", re.I)
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS)$", re.I)

_PREFIXED = (
    r"(?<![A-Za-z0-9])[sp]k-[\w-]{16,}",
    r"\b[sr]k_(?:live|test)_\w{10,}",
    r"\b(?:gh[pousr]_|github_pat_|glpat-)[\w-]{20,}",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"\bAIza[\w-]{30,}",
    r"\bxox[abeprs]-[\w-]{10,}",
    r"\b(?:hf_|gsk_|lsv2_|npm_|xai-|tvly-|pypi-)(?=[\w-]{0,80}[\dA-Z])[\w-]{24,}",
)
_JWT = r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
_PEM = r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*KEY-----|\Z)"
_HEADER = r"(?P<keep>\b(?:[Bb]earer|Basic) )(?=[A-Za-z]*[\d=._+/-][\w=])[\w.~+/=-]{12,}"
_LOGIN = r"(?P<keep>://[^\s/:@]{0,200}:)[^\s/@]{1,200}(?=@)"

# Patterns run only on a text with one of their cues, which every match holds. A cue starts with a rare
# character, which makes it many times faster to look for. A group named `keep` stays in the text.
_CUED = [
    (cue[0], re.compile(cue).search, [re.compile(one) for one in patterns])
    for cue, *patterns in (
        (r"-(?:(?<=(?<![A-Za-z0-9])[sp]k-)|(?<=xai-)|(?<=lpat-|xox.-|tvly-|pypi-))", *_PREFIXED),
        (
            r"_(?:(?<=\b[sr]k_)|(?<=\bhf_)|(?<=\b(?:gh[pousr]|gsk|npm)_)|(?<=lsv2_|_pat_))",
            *_PREFIXED,
        ),
        ("A(?:[KS]IA|Iza)", *_PREFIXED),
        ("J(?<=eyJ)", _JWT),
        ("VATE KEY", _PEM),
        ("B(?:earer|asic) ", _HEADER),
        ("bearer ", _HEADER),
        ("@", _LOGIN),
    )
]
_ASSIGNMENT = re.compile(
    rf"(?i)(?P<keep>{_NAME}\\?[\"']?(?: ?= ?|: ?)\\?[\"']?)(?!bearer |basic |\[redacted)"
    r"(?:(?<=[\"'])[^\"'\\\n]{4,}|(?<==)[^\s\"'\\&,;]{4,}|(?=[a-z]*[^\sa-z\"'\\&,;.])[^\s\"'\\&,;]{6,})"
)
# Its cue is a name that is given a value. Read backwards, that starts with the sign.
_WORDS = "key secret password passwd passphrase token authorization cookie credential credentials"
_ASSIGNED = [
    (sign, re.compile(rf"{sign} ?[\"']?\\?(?i:{_WORDS[::-1].replace(' ', '|')})").search)
    for sign in ":="
]


def redact(value: Any, secrets: tuple[str, ...] | None = None) -> Any:
    """A plain value with its credentials hidden: the same object, if nothing in it is suspect."""
    secrets = environment_secrets() if secrets is None else secrets
    return _redact(value, secrets) if _may_hold_secret(value, secrets) else value


def redact_each(
    documents: Iterable[dict[str, Any]], secrets: tuple[str, ...]
) -> Iterator[dict[str, Any]]:
    """A field that is as it came out of the document before, such as a run's tools, needs no search."""
    safe: dict[str, Any] = {}
    for document in documents:
        fresh = [name for name, value in document.items() if value and value != safe.get(name)]
        safe = document.copy()
        safe.update(zip(fresh, redact([document[name] for name in fresh], secrets), strict=True))
        yield safe


def _may_hold_secret(value: Any, secrets: tuple[str, ...]) -> bool:
    """Most values hold none, and one search of all their text is much faster than one of each."""
    pending, texts, tables = [value], [], []
    for item in filter(None, pending):
        if type(item) is str:
            texts.append(item)
        elif type(item) is dict:
            tables.append(item)
            pending += item.values()
        elif type(item) is list:
            pending += item
    text = "\n".join(set(texts))
    return _are_suspect(frozenset().union(*tables), secrets) or _redact_text(text, secrets) != text


@lru_cache(maxsize=256)
def _are_suspect(keys: frozenset[str], secrets: tuple[str, ...]) -> bool:
    return any(_SECRET_KEY.search(key) or _redact_text(key, secrets) != key for key in keys)


def _redact(value: Any, secrets: tuple[str, ...]) -> Any:
    if type(value) is str:
        return _redact_text(value, secrets)
    if type(value) is list:
        return [_redact(item, secrets) for item in value]
    if type(value) is dict:
        return {
            _redact(key, secrets): HIDDEN if _is_secret(key, item) else _redact(item, secrets)
            for key, item in value.items()
        }
    return value


def _is_secret(key: str, value: Any) -> bool:
    return type(value) is str and value != "" and _SECRET_KEY.search(key) is not None


def _redact_text(text: str, secrets: tuple[str, ...]) -> str:
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    for rare, has_cue, patterns in _CUED:
        if rare in text and has_cue(text):
            for pattern in patterns:
                text = pattern.sub(_hidden, text)
    for sign, has_cue in _ASSIGNED:
        if sign in text and has_cue(text[::-1]):
            return _ASSIGNMENT.sub(_hidden, text)
    return text


def _hidden(match: re.Match[str]) -> str:
    return match.groupdict().get("keep", "") + HIDDEN


def environment_secrets() -> tuple[str, ...]:
    values = (os.environ.get(name, "") for name in _secret_variables(tuple(os.environ)))
    secrets = {value for value in values if len(value) >= 8 and value != PLACEHOLDER}
    return tuple(sorted(secrets, key=len, reverse=True))


@lru_cache(maxsize=1)
def _secret_variables(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if _SECRET_VARIABLE.search(name)]
