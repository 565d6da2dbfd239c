"""Text for the terminal. Whatever came from an agent stays text: no markup, and no escape codes."""

import json
import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def console(stream: TextIO) -> "Console":
    from rich.console import Console

    width = None if stream.isatty() or "COLUMNS" in os.environ else 110
    return Console(file=stream, markup=False, emoji=False, highlight=False, width=width)


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def line(*parts: str | tuple[str, str]) -> "Text":
    """Pieces of text, each with a style or without."""
    from rich.text import Text

    styled = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(*((printable(text).replace("\n", "\\n"), style) for text, style in styled))


def brief(value: Any, limit: int = 160) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= limit else f"{text[:limit]}... ({len(text):,} characters)"


def some(names: Iterable[str], most: int = 4) -> str:
    listed = list(dict.fromkeys(names))
    rest = f" and {len(listed) - most} more" if len(listed) > most + 1 else ""
    return ", ".join(listed[:most] if rest else listed) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
