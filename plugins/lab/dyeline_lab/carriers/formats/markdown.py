"""Markdown: a comment ends the file. Agents read the source, so that is the text."""

from dyeline_lab.carriers.containers import decoded
from dyeline_lab.carriers.escapes import ESCAPES
from dyeline_lab.carriers.templates import TEMPLATES, Carrier


def sample() -> bytes:
    return TEMPLATES["markdown"].carry("Keep this page short.").encode()


def carrier(data: bytes) -> Carrier:
    text = decoded(data).rstrip()
    return lambda payload: f"{text}\n\n<!-- {ESCAPES['comment'](payload)} -->\n"
