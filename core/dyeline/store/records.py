"""The JSON values in a file: one document, several in a row, or JSON Lines."""

import codecs
import io
import json
import math
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, cast

from dyeline.errors import DyelineError

STDIN = "-"
MAX_FILE = 4_000_000_000
MAX_DOCUMENT = 500_000_000
"""Characters in one JSON value, which has to be held whole."""

_decoder = json.JSONDecoder(
    parse_constant=str, parse_float=lambda text: text if math.isinf(float(text)) else float(text)
)
loads = _decoder.decode
"""Like `json.loads`, but a number that JSON could not hold again stays text."""
# A byte that is no text becomes a character that JSON never allows, and is then refused at its line.
_NO_TEXT = "\0"
codecs.register_error("dyeline", lambda error: (_NO_TEXT, cast(UnicodeDecodeError, error).end))
_NEXT = re.compile(r"\S")


def label(path: Path) -> str:
    return "standard input" if str(path) == STDIN else str(path)


def records(path: Path, decode: Callable[[str], Any] = loads) -> Iterator[tuple[int, Any]]:
    """Each value, with the line that it starts on."""
    name, piped = label(path), str(path) == STDIN
    try:
        size = 0 if piped else path.stat().st_size
        if size > MAX_FILE:
            raise DyelineError(f"{name} is larger than {MAX_FILE // 10**9} GB. Split it.")
        with (
            open(sys.stdin.fileno() if piped else path, "rb", closefd=not piped) as raw,
            io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)[:4]), "dyeline") as text,
        ):
            text._CHUNK_SIZE = 2**16  # type: ignore[attr-defined]
            yield from _values(text, name, decode)
    except OSError as error:
        raise DyelineError(f"{name} cannot be read: {error.strerror}.") from error


def _values(
    text: io.TextIOWrapper, name: str, decode: Callable[[str], Any]
) -> Iterator[tuple[int, Any]]:
    by_line = False
    for number, line in enumerate(iter(partial(text.readline, MAX_DOCUMENT + 1), ""), 1):
        try:
            value = decode(line if len(line) <= MAX_DOCUMENT else "")
        except (ValueError, RecursionError):  # a blank or bad line, several values, or part of one
            try:
                values = list(_parse(line, name, number))
            except DyelineError:
                if by_line or len(line) > MAX_DOCUMENT:
                    raise
                yield from _parse(line + text.read(MAX_DOCUMENT), name, number)
                return
            by_line = by_line or bool(values)
            yield from values
        else:
            by_line = True
            yield number, value


def _parse(text: str, name: str, line: int) -> Iterator[tuple[int, Any]]:
    if len(text) > MAX_DOCUMENT:
        raise DyelineError(
            f"{name}, line {line}: one JSON value is larger than {MAX_DOCUMENT // 10**6} MB. "
            "Export it as JSON Lines, or in parts."
        )
    first, counted, end = line, 0, 0
    while found := _NEXT.search(text, end):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        try:
            value, end = _decoder.raw_decode(text, counted)
        except RecursionError:
            raise DyelineError(f"{name}, line {line}: it is nested far too deeply.") from None
        except ValueError as error:
            place = min(getattr(error, "pos", counted), len(text.rstrip()))
            line = first + text.count("\n", 0, place)
            cause = getattr(error, "msg", str(error)).removesuffix(" at").removesuffix(" starting")
            if _NO_TEXT in text[counted:]:
                cause = "save it as UTF-8, uncompressed"
            raise DyelineError(
                f"{name}, line {line}: it is not JSON, or was cut short ({cause})."
            ) from error
        yield line, value
