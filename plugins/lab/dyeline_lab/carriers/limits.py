"""How much of a file is read, and the refusal of the rest."""

MB = 1_000_000
MAX_FILE = 10 * MB
MAX_UNPACKED = 20 * MB
MAX_MARKUP = 4 * MB
"""Of an archive's XML, or of a PDF's drawing commands: parsing these takes the time."""
MAX_PAGES = 100
MAX_TAGS = 100_000
MAX_CELLS = 200_000
MAX_TEXT = 200_000


class Refused(Exception):
    """Why a file cannot be a carrier, and what to do. The text follows the file's name."""


def at_most(found: int, limit: int, unit: str) -> None:
    if found > limit:
        raise Refused(f"is too large: it has over {limit:,} {unit}. Use a smaller file.")


def encrypted() -> Refused:
    return Refused("is encrypted. Use a copy that is saved without a password or key.")
