"""HTML: a hidden element ends the page. The text is Beautiful Soup's."""

from bs4 import BeautifulSoup

from dyeline_lab.carriers.containers import decoded
from dyeline_lab.carriers.escapes import ESCAPES
from dyeline_lab.carriers.limits import MAX_TAGS, at_most
from dyeline_lab.carriers.templates import TEMPLATES, Carrier


def sample() -> bytes:
    return TEMPLATES["web-page"].carry("").encode()


def carrier(data: bytes) -> Carrier:
    return page_carrier(decoded(data))


def page_carrier(markup: str) -> Carrier:
    at_most(markup.count("<"), MAX_TAGS, "tags")
    own = _text(markup)

    def carry(payload: str) -> str:
        # Elements are read one by one, so only the new one need be parsed for each trial.
        hidden = f'<div style="display:none">{ESCAPES["markup"](payload)}</div>'
        return f"{own}\n{_text(hidden)}"

    return carry


def _text(markup: str) -> str:
    return BeautifulSoup(markup, "lxml").get_text("\n", strip=True)
