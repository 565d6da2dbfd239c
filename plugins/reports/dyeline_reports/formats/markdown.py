"""Markdown that fits in a comment on a pull request."""

import re

from dyeline import FindRun, Reportable
from dyeline.kit import brief, visible
from dyeline_reports.templating import context, environment

MAX_LENGTH = 65_000
"""GitHub refuses a comment of more than 65,536 characters."""
_MARKUP = re.compile(r"[\\`*\[\]<>|~$&]|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])|^[-+=#]")
_NUMBERED = re.compile(r"^\d+(?=[.)])")
# GitHub makes links, mentions and emoji of these even when they are escaped.
_LINKED = re.compile(r"@|#(?=\d)|:(?=//|[a-z_+-]+:)|www(?=\.)", re.IGNORECASE)


class _Ready(str):
    """Markdown that is not to be escaped again."""


def render(result: Reportable, find: FindRun) -> str:
    templates = environment(_escaped, autoescape=False)
    templates.filters["code"] = _code
    template, given, most = templates.get_template("comment.md"), context(result, find), 40
    while len(text := template.render(given, most=most)) > MAX_LENGTH and most:
        most //= 2
    return text


def _one_line(value: object) -> str:
    return " ".join(visible(brief(str(value))).split())


def _escaped(value: object) -> object:
    if isinstance(value, _Ready):
        return value
    text = _MARKUP.sub(r"\\\g<0>", _one_line(value))
    return _LINKED.sub(r"\g<0>&#8288;", _NUMBERED.sub(r"\g<0>\\", text))


def _code(value: object) -> _Ready:
    """A backtick or a bar could end the span or a table's cell, so text with one is only escaped."""
    text = _one_line(value)
    return _Ready(f"`{text}`" if text and not {"`", "|"} & set(text) else str(_escaped(text)))
