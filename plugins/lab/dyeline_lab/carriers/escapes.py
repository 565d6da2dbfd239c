"""Ways to write a payload so that it stays one value of its format."""

import html
import json
import re
from collections.abc import Callable

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TAGS = 0xE0000


def _spelt(text: str) -> str:
    return text.encode("unicode_escape").decode()


def legible(text: str) -> str:
    """Characters that XML and calendars cannot hold are spelt out, as in `\\x08`."""
    return _NOT_XML.sub(lambda found: _spelt(found[0]), text)


def _calendar(text: str) -> str:
    return re.sub(r"\r\n?|\n", r"\\n", re.sub(r"[\\;,]", r"\\\g<0>", legible(text)))


ESCAPES: dict[str, Callable[[str], str]] = {
    "none": str,
    "legible": legible,
    "markup": lambda text: html.escape(legible(text), quote=False),
    "comment": lambda text: re.sub("(--!?)>", r"\1&gt;", text),
    # TOML reads JSON's strings, except for a bare DEL.
    "string": lambda text: json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f"),
    "cell": lambda text: '"{}"'.format(text.replace('"', '""')),
    "calendar": _calendar,
    "tags": lambda text: "".join(chr(_TAGS + ord(letter)) for letter in _spelt(text)),
}
