"""Text for the terminal. Whatever came from an agent stays text: no markup, and no escape codes."""

import os
from typing import TYPE_CHECKING, TextIO

from dyeline.prose import visible

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text


def console(stream: TextIO) -> "Console":
    from rich.console import Console

    width = None if stream.isatty() or "COLUMNS" in os.environ else 110
    return Console(file=stream, markup=False, emoji=False, highlight=False, width=width)


def line(*parts: str | tuple[str, str]) -> "Text":
    """Pieces of text, each with a style or without."""
    from rich.text import Text

    styled = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(*((visible(text).replace("\n", "\\n"), style) for text, style in styled))
