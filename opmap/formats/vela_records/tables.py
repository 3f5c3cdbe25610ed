"""Vela's CSV tables. It escapes nothing in a tensor's name, so that a strict CSV reader would split some in two."""

import csv
import re
from contextlib import suppress
from math import isfinite

from opmap.inputs import Input

RUN_END = "Network summary for"  # in a log, which may hold several runs

_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[.,]\d{3})+(?:[.,]\d+)?")


class Table:
    """The lines from a header on. A spreadsheet may have saved them with another delimiter, or with decimal commas."""

    def __init__(self, given: Input, text: str) -> None:
        first, _, rest = text.strip().partition("\n")
        self.given, self._delimiter = given, max(",;\t", key=first.count)
        self.header = [_bare(name).lower() for name in first.split(self._delimiter)]
        blank = self._delimiter + " \t\r`"
        self._lines = [line for line in rest.split("\n") if line.strip(blank) and line.strip() != first.strip()]

    def texts(self, *columns: str) -> list[list[str]]:
        """Some columns of each row. `a|b` stands for whichever of two the table has."""
        places, width = [self._place(column) for column in columns], len(self.header)
        name = next((place for place, column in enumerate(self.header) if column in ("name", "network")), width)
        rows = []
        for line in self._lines:
            cells = line.split(self._delimiter)
            if len(cells) > width and '"' in line:
                with suppress(csv.Error):
                    quoted = next(csv.reader([line.strip()], delimiter=self._delimiter))
                    cells = quoted if len(quoted) == width else cells
            if len(cells) < width:
                raise self.given.error(f"a table is damaged: a row has {len(cells)} of its {width} columns")
            end = name + len(cells) - width + 1  # only a name can hold a delimiter
            cells[name:end] = [self._delimiter.join(cells[name:end])]
            rows.append([_bare(cells[place]) for place in places])
        return rows

    def integers(self, *columns: str) -> list[list[int]]:
        return [[self.integer(text) for text in row] for row in self.texts(*columns)]

    def integer(self, text: str) -> int:
        """-1 for an empty cell."""
        return int(text) if text.isdecimal() and len(text) < 19 else round(self.number(text)) if text else -1

    def number(self, text: str) -> float:
        is_foreign = ("," if self._delimiter != ";" else ".") in text
        if is_foreign and _THOUSANDS.fullmatch(text):
            raise self.given.error(f"a table is damaged: {text[:40]!r} may have a thousands separator")
        try:
            if isfinite(value := float(text.replace(",", "."))) and abs(value) < 2**62:
                return value
        except ValueError:
            pass
        raise self.given.error(f"a table is damaged: {text[:40]!r} is not a number")

    def _place(self, column: str) -> int:
        for name in column.split("|"):
            if name in self.header:
                return self.header.index(name)
        raise self.given.error(f"a table lacks the column {column.split('|')[0]}")


def _bare(cell: str) -> str:
    return cell.strip().strip('"')
