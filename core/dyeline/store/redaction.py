"""Takes credentials out of whatever is stored or shown."""

import os
import re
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

# Each pattern has words, one of which is in any text that it matches. Looking for those is many
# times faster than running the pattern. A group named `keep` stays in the text.
_PATTERNS = [
    (words.split("|"), re.compile(pattern))
    for words, pattern in {
        "sk-|pk-": r"(?<![A-Za-z0-9])[sp]k-[\w-]{16,}",
        "_live_|_test_": r"\b[sr]k_(?:live|test)_\w{10,}",
        "ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-": r"\b(?:gh[pousr]_|github_pat_|glpat-)[\w-]{20,}",
        "akia|asia": r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
        "aiza": r"\bAIza[\w-]{30,}",
        "xox": r"\bxox[abeprs]-[\w-]{10,}",
        "hf_|gsk_|lsv2_|npm_|xai-|tvly-|pypi-": (
            r"\b(?:hf_|gsk_|lsv2_|npm_|xai-|tvly-|pypi-)(?=[\w-]{0,80}[\dA-Z])[\w-]{24,}"
        ),
        "eyj": r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
        "private key-": r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*KEY-----|\Z)",
        "bearer |basic ": r"(?P<keep>\b(?:[Bb]earer|Basic) )(?=[A-Za-z]*[\d=._+/-][\w=])[\w.~+/=-]{12,}",
        "://": r"(?P<keep>://[^\s/:@]{0,200}:)[^\s/@]{1,200}(?=@)",
        "key|secret|passw|passphrase|token|authorization|cookie|credential": (
            rf"(?i)(?P<keep>{_NAME}\\?[\"']?(?: ?= ?|: ?)\\?[\"']?)(?!bearer |basic |\[redacted)"
            r"(?:(?<=[\"'])[^\"'\\\n]{4,}|(?<==)[^\s\"'\\&,;]{4,}|(?=[a-z]*[^\sa-z\"'\\&,;.])[^\s\"'\\&,;]{6,})"
        ),
    }.items()
]
# The last pattern is the slowest, and its words are common in prose. It needs one to be given a value.
_ASSIGNED = {
    word: re.compile(rf"{word}[a-z]{{0,3}}\\?[\"']?(?: ?=|:)") for word in _PATTERNS[-1][0]
}


def redact(value: Any, secrets: tuple[str, ...] | None = None) -> Any:
    """A plain value with its credentials hidden: the same object, if nothing in it is suspect."""
    secrets = environment_secrets() if secrets is None else secrets
    return _redact(value, secrets) if _may_hold_secret(value, secrets) else value


def _may_hold_secret(value: Any, secrets: tuple[str, ...]) -> bool:
    """Most values hold none, and one search of all their text is much faster than one of each."""
    pending, texts = [value], set()
    for item in pending:
        if type(item) is str:
            texts.add(item)
        elif type(item) is list:
            pending += item
        elif type(item) is dict:
            pending += item.values()
            if _is_suspect(tuple(item), secrets):
                return True
    text = "\n".join(texts)
    return _redact_text(text, secrets) != text


@lru_cache(maxsize=1024)
def _is_suspect(keys: tuple[str, ...], secrets: tuple[str, ...]) -> bool:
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
    lower = text.lower()
    for words, pattern in _PATTERNS:
        for word in words:
            if word in lower and (word not in _ASSIGNED or _ASSIGNED[word].search(lower)):
                text = pattern.sub(lambda match: match.groupdict().get("keep", "") + HIDDEN, text)
                break
    return text


def environment_secrets() -> tuple[str, ...]:
    values = (os.environ.get(name, "") for name in _secret_variables(tuple(os.environ)))
    secrets = {value for value in values if len(value) >= 8 and value != PLACEHOLDER}
    return tuple(sorted(secrets, key=len, reverse=True))


@lru_cache(maxsize=1)
def _secret_variables(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if _SECRET_VARIABLE.search(name)]
