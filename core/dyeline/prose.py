"""Text for a person to read, in a terminal or a report."""

import json
import re
from collections.abc import Iterable

_UNUSUAL = re.compile(r"[^\n\t -~]")


def visible(text: str) -> str:
    """Controls and invisible characters become their escapes, so that none can act or hide."""
    return _UNUSUAL.sub(lambda m: m[0] if m[0].isprintable() else ascii(m[0])[1:-1], text)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def brief(value: object, limit: int = 400) -> str:
    text = as_text(value)
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def some(names: Iterable[str], most: int = 4) -> str:
    listed = [brief(name, 80) for name in dict.fromkeys(names)]
    rest = f" and {len(listed) - most:,} more" if len(listed) > most + 1 else ""
    return ", ".join(listed[:most] if rest else listed) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
