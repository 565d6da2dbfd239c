"""The ways in which exports spell a time."""

import re
from bisect import bisect
from datetime import UTC, datetime
from typing import Any

_EPOCH = datetime(1970, 1, 1)
_EPOCH_IN_UTC = _EPOCH.replace(tzinfo=UTC)
_LATEST = 1e10  # the year 2286
_UNITS = 1, 10**3, 10**6, 10**9
_LIMITS = [int(_LATEST) * unit for unit in _UNITS]
_MAX_LENGTH = 100
# dateutil takes GMT+1 for an hour behind, and cannot read a zone's name after its offset.
_OFFSET = re.compile(
    r"(?:GMT|UTC)?([+-]\d\d:?\d\d)(?: [A-Z]{3,5}| \(.*\)|\[.*\])?$|(?:GMT|UTC)([+-]\d\d?)$"
)
_DAY_OR_MONTH = re.compile(r"(?<![\d/-])(0?[1-9]|1[0-2])[/-](0?[1-9]|1[0-2])[/-]\d\d")
_DOTTED = re.compile(r"^\D*\d\d?\.\d\d?\.\d\d")
_ZONES = {
    "UT": 0,
    "EDT": -4,
    "EST": -5,
    "CDT": -5,
    "CST": -6,
    "MDT": -6,
    "MST": -7,
    "PDT": -7,
    "PST": -8,
}
"""The names that RFC 2822 defines, in hours."""


def moment(value: Any) -> float | None:
    """Seconds since 1970. A number's unit is told by its size, and a time with no zone is in UTC."""
    if not value:
        return None
    if type(value) is list:  # JavaScript's [seconds, nanoseconds]
        value = value[0] + value[1] / 1e9
    try:
        if type(value) is str and ":" in value:
            return _seconds(datetime.fromisoformat(value))
        number = int(value) if type(value) is str and value.isdigit() else float(value)
    except ValueError:
        has_digits = any(map(str.isdigit, value))  # unlike a data frame's NaT or None
        return _seconds(_loosely_written(value.strip())) if has_digits else None
    return number / _UNITS[bisect(_LIMITS, number)] if 0 < number < _LIMITS[-1] else None


def _seconds(time: datetime) -> float | None:
    since = time - (_EPOCH_IN_UTC if time.tzinfo else _EPOCH)
    seconds = since.days * 86400.0 + since.seconds + since.microseconds / 1e6
    return seconds if 0.0 < seconds < _LATEST else None  # the year 1 or 1970 stands for no time


def _loosely_written(text: str) -> datetime:
    from dateutil.parser import parse  # few exports need it

    def refuse(why: str) -> ValueError:
        return ValueError(f"the time {text[:_MAX_LENGTH]!r} {why}. Write it as in ISO 8601")

    def offset(zone: str | None, seconds: int | None) -> int | None:
        return _ZONES[zone] * 3600 if zone and seconds is None else seconds

    if (found := _DAY_OR_MONTH.search(text)) and int(found[1]) != int(found[2]):
        raise refuse("may have the day or the month first")
    if len(text) > _MAX_LENGTH:
        raise refuse("is too long")
    try:
        # What the text lacks is taken from the year 1, and not from today.
        first = bool(_DOTTED.search(text))
        return parse(
            _OFFSET.sub(r"\1\2", text), default=datetime.min, dayfirst=first, tzinfos=offset
        )
    except KeyError:
        raise refuse("has a zone whose name does not tell its offset") from None
    except (ValueError, OverflowError):
        raise refuse("is in no known form") from None
