"""CSV: a last row of one quoted cell, which fits any delimiter. The text is the source."""

from dyeline_lab.carriers.containers import decoded
from dyeline_lab.carriers.escapes import ESCAPES
from dyeline_lab.carriers.templates import TEMPLATES, Carrier


def sample() -> bytes:
    return TEMPLATES["spreadsheet"].carry("Black").encode()


def carrier(data: bytes) -> Carrier:
    text = decoded(data).rstrip("\r\n")
    return lambda payload: f"{text}\n{ESCAPES['cell'](payload)}\n"
