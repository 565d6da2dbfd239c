"""Excel: a last sheet is added. The text is each sheet's name and values, as openpyxl reads them."""

import csv
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO

from openpyxl import Workbook, load_workbook

from dyeline_lab.carriers.containers import unpacked
from dyeline_lab.carriers.escapes import legible
from dyeline_lab.carriers.limits import MAX_CELLS, at_most
from dyeline_lab.carriers.templates import TEMPLATES, Carrier

_CELL = 32_767
"""openpyxl cuts a longer text without a word."""


def sample() -> bytes:
    return _workbook("Supplies", csv.reader(TEMPLATES["spreadsheet"].carry("Black").splitlines()))


def carrier(data: bytes) -> Carrier:
    own = "\n".join(_lines(unpacked(data)))

    def carry(payload: str) -> str:
        # Sheets are read one by one, so only the new one need be written and read for each trial.
        rows = (
            [part]
            for line in legible(payload).splitlines()
            for part in textwrap.wrap(line, _CELL, break_on_hyphens=False)
        )
        return "\n".join([own, *_lines(_workbook("Notes", rows))])

    return carry


def _workbook(title: str, rows: Iterable[Sequence[str]]) -> bytes:
    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title = title
    for number, row in enumerate(rows, 1):
        for column, text in enumerate(row, 1):
            sheet.cell(number, column, text).data_type = "s"  # even if it starts with =
    book.save(file := BytesIO())
    return file.getvalue()


def _lines(data: bytes) -> Iterator[str]:
    cells = 0
    for sheet in load_workbook(BytesIO(data), read_only=True, data_only=True).worksheets:
        yield f"Sheet: {sheet.title}"
        # Some programs write a wrong size, which would cut the rows short.
        sheet.reset_dimensions()
        for row in sheet.iter_rows(values_only=True):
            at_most(cells := cells + max(len(row), 1), MAX_CELLS, "cells")
            if line := "\t".join("" if one is None else str(one) for one in row).rstrip("\t"):
                yield line
