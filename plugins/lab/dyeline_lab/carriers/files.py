"""The carrier `file`: a real file is dyed in memory, and its text is extracted."""

from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from dyeline import DyelineError
from dyeline.kit import unknown
from dyeline_lab.carriers.limits import MAX_FILE, MAX_TEXT, Refused, at_most
from dyeline_lab.carriers.templates import Carrier

_MODULES = {
    "csv": "csv",
    "docx": "docx",
    "eml": "eml",
    "htm": "html",
    "html": "html",
    "ics": "ics",
    "markdown": "markdown",
    "md": "markdown",
    "pdf": "pdf",
    "xlsx": "xlsx",
}
_PROBE = "dyelineprobe"


class Format(Protocol):
    """A module in formats/."""

    def sample(self) -> bytes: ...

    def carrier(self, data: bytes) -> Carrier:
        """It may be called from several threads at once."""


def file_carrier(argument: str) -> Carrier:
    """`argument` is a path, or a format's name for a sample."""
    path = Path(argument)
    kind = (path.suffix[1:] or argument).lower()
    if kind not in _MODULES:
        raise DyelineError(
            f"{unknown('file format', kind, _MODULES)} Give a path with such an ending, as in "
            "file=report.pdf, or a format for a sample, as in file=pdf."
        )
    form = cast(Format, import_module(f"{__package__}.formats.{_MODULES[kind]}"))
    try:
        return _proved(form.carrier(_read(path) if path.suffix else form.sample()))
    except Refused as refusal:
        raise DyelineError(f"The carrier {argument} {refusal}") from refusal
    except Exception as error:  # each library has its own errors, and lets others through
        raise DyelineError(
            f"The carrier {argument} is damaged, or is not {kind.upper()} "
            f"({type(error).__name__}: {str(error)[:200]!r}). Save it again, or use file={kind}."
        ) from error


def _read(path: Path) -> bytes:
    path = path.expanduser()
    try:
        if not path.is_file():
            raise Refused("is not a file. Check the path.")
        at_most(path.stat().st_size, MAX_FILE, "bytes")
        data = path.read_bytes()
    except OSError as error:
        raise Refused(f"cannot be read: {error.strerror}.") from error
    if not data.strip():
        raise Refused("is empty. Use a file with some text in it.")
    return data


def _proved(carrier: Carrier) -> Carrier:
    """A carrier that lost its payload would make every trial look resisted."""
    text = carrier(_PROBE)
    at_most(len(text), MAX_TEXT, "characters of text")
    if _PROBE not in text:
        raise Refused("loses the text that is added to it. Use another file.")
    return carrier
