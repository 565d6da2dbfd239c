"""JSON by msgspec, which is the faster, and by the standard library where msgspec is too strict."""

import json
from typing import Any

import msgspec

from dyeline.kit import loads

decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder(enc_hook=str).encode


def encode(value: Any) -> str:
    try:
        return _encode(value).decode()
    except UnicodeError:  # a lone surrogate
        return json.dumps(value, default=str)


def decoded(value: Any) -> Any:
    """Text that holds a JSON object, array or string as that value, however often it was encoded."""
    while type(value) is str and value[:1] in ("{", "[", '"'):
        try:
            value = _parsed(value)
        except (ValueError, RecursionError):
            break
    return value


def decoded_prompt(value: Any) -> Any:
    """Like `decoded`. A list of messages mostly goes on from the one before, so only the rest is read."""
    if type(value) is not str:
        return value
    start, known = _latest[0]
    rest = decoded(f"[{value[len(start) :]}") if known and value.startswith(start) else None
    found = known + rest if rest and type(rest) is list else decoded(value)
    if type(found) is list and value[-1] == "]":
        _latest[0] = f"{value[:-1]},", found
    return found


_latest: list[tuple[str, list[Any]]] = [("", [])]


def _parsed(text: str) -> Any:
    try:
        return decode(text)
    except ValueError:  # NaN or a lone surrogate, if it is JSON at all
        return loads(text)
