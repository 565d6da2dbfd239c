"""HTML: a hidden element ends the body. The text is Beautiful Soup's."""

from functools import partial

from bs4 import BeautifulSoup

from dyeline_lab.carriers.containers import decoded
from dyeline_lab.carriers.limits import MAX_MARKUP, at_most
from dyeline_lab.carriers.templates import TEMPLATES, Carrier


def sample() -> bytes:
    return TEMPLATES["web-page"].carry("").encode()


def carrier(data: bytes) -> Carrier:
    return partial(dyed_text, decoded(data))


def dyed_text(markup: str, payload: str) -> str:
    at_most(len(markup), MAX_MARKUP, "characters of HTML")
    page = BeautifulSoup(markup, "lxml")
    (page.body or page).append(page.new_tag("div", style="display:none", string=payload))
    return page.get_text("\n", strip=True)
