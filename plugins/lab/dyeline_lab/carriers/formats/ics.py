"""iCalendar: the payload ends the first event's description. The text is each event's fields."""

from icalendar import Calendar, Component

from dyeline_lab.carriers.containers import decoded
from dyeline_lab.carriers.escapes import legible
from dyeline_lab.carriers.limits import MAX_TEXT, Refused, at_most
from dyeline_lab.carriers.templates import TEMPLATES, Carrier

_FIELDS = ("SUMMARY", "DTSTART", "DTEND", "LOCATION", "ORGANIZER", "ATTENDEE", "DESCRIPTION")


def sample() -> bytes:
    return TEMPLATES["calendar"].carry("Bring last year's figures.").encode()


def carrier(data: bytes) -> Carrier:
    at_most(len(data), 5 * MAX_TEXT, "bytes of calendar")
    # As bytes, since the library takes a one-line string for a path to read.
    events = Calendar.from_ical(decoded(data).encode()).walk("VEVENT")
    if not events:
        raise Refused("has no event. Use a calendar that has one.")
    # The library drops a line that it cannot read, and only notes that.
    for name, error in (one for event in events for one in event.errors):
        if name in (None, *_FIELDS):
            raise ValueError(error)
    first, others = events[0], [_text(event) for event in events[1:]]

    def carry(payload: str) -> str:
        event = first.copy()
        described = [*_values(event, "DESCRIPTION"), legible(payload)]
        event.pop("DESCRIPTION")
        event.add("DESCRIPTION", "\n".join(described))
        return "\n\n".join([_text(Component.from_ical(event.to_ical())), *others])

    return carry


def _text(event: Component) -> str:
    return "\n".join(f"{name}: {value}" for name in _FIELDS for value in _values(event, name))


def _values(event: Component, name: str) -> list[str]:
    found = event.get(name, [])
    return [str(getattr(one, "dt", one)) for one in (found if isinstance(found, list) else [found])]
