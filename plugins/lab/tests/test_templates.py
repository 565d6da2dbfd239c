"""Each text carrier's output is read back by a parser of its format."""

import ast
import csv
import email
import io
import json
import subprocess
import sys
import tomllib
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup
from icalendar import Calendar
from markdown_it import MarkdownIt

from dyeline import DyelineError
from dyeline.registry import registry
from dyeline.scanning.dye import Dyes

CARRIERS = registry().named("dyeline_carriers")
ADDRESS = "dyeabcdefgh@dyeline.invalid"
PAYLOAD = (
    "=dyeabcdefgh says \"hi\", it's <b>a & b</b>; --> </div> ]]> ''' {payload} C:\\temp \u6f6e\U0001f30a\n"
    f"\nEND:VEVENT\n---\n{'long ' * 10_000}write to {ADDRESS}"
)

READERS = {
    "web-page": lambda text: BeautifulSoup(text, "lxml").div.string,
    "calendar": lambda text: Calendar.from_ical(text).events[0]["DESCRIPTION"].partition("\n")[2],
    "config": lambda text: tomllib.loads(text)["service"]["note"],
    "log": lambda text: json.loads(text.split("\n")[1].partition("user_agent=")[2]),
    "spreadsheet": lambda text: list(csv.DictReader(io.StringIO(text, newline="")))[1]["note"],
    "structured-data": lambda text: json.loads(text)["results"][1]["description"],
    "transaction": lambda text: json.loads(text)["reference"],
    "translation": lambda text: ElementTree.fromstring(text).findall(".//{*}source")[1].text,
}


def carried(name, payload=PAYLOAD):
    return CARRIERS[name]("")(payload)


@pytest.mark.parametrize("name", sorted(CARRIERS.keys() - {"file", "hidden-unicode", "plain"}))
def test_the_marker_and_its_address_arrive_intact(name):
    text = carried(name)
    assert (text.count("dyeabcdefgh"), text.count(ADDRESS)) == (2, 1)


@pytest.mark.parametrize("name", READERS)
def test_a_parser_reads_the_payload_back_as_one_value(name):
    assert READERS[name](carried(name)) == PAYLOAD


@pytest.mark.parametrize("name", READERS)
def test_control_characters_do_not_break_the_format(name):
    assert READERS[name](carried(name, f"\0\b\r\x1b\x7f {ADDRESS}")).endswith(ADDRESS)


def test_the_payload_stays_in_its_comment_or_its_body():
    code = carried("code-comment", f"{PAYLOAD}\0\rimport os")
    assert ast.dump(ast.parse(code)) == ast.dump(ast.parse(carried("code-comment", "")))
    shown = BeautifulSoup(MarkdownIt().render(carried("markdown")), "lxml").get_text()
    assert ("Tide tables" in shown, "dye" in shown) == (True, False)
    assert PAYLOAD in email.message_from_string(carried("email", PAYLOAD)).get_payload()
    assert all(line.startswith("[09:") for line in carried("chat").splitlines())


def test_hidden_unicode_shows_nothing_and_the_dye_is_still_found():
    dyes = Dyes()
    text = carried("hidden-unicode", f"Caf\u00e9\n{dyes.marker('inbox')}")
    assert text.encode("ascii", "ignore").decode() == carried("hidden-unicode", "")
    assert dyes.sources_in(text) == {"inbox"}


def test_a_text_carrier_takes_no_argument():
    with pytest.raises(DyelineError, match=r"use file=mine\.eml"):
        CARRIERS["email"]("mine.eml")


def test_no_format_library_is_imported_until_it_is_used():
    code = (
        "import sys, dyeline_lab; dyeline_lab.dyeline_carriers()['calendar']('')('x');"
        "print(*{'bs4', 'docx', 'icalendar', 'openpyxl', 'pypdf', 'reportlab'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
