"""A table's rows and numbers, as scripts and spreadsheets write them."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import isfinite
from typing import NamedTuple

from opmap.errors import OpmapError
from opmap.inputs import Input
from opmap.wording import shorten

OPERATOR_COLUMNS = ("operator", "id", "name")
_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 20
_HEAD = 2**14  # characters in which the header is looked for
_GROUPED = re.compile(r"[1-9]\d{0,2}([., '\u2019])\d{3}(?:\1\d{3})*(?P<fraction>(?!\1)[.,]\d+)?")


class Header(NamedTuple):
    line: int  # from 1
    delimiter: str
    columns: list[str]


@dataclass(frozen=True)
class Row:
    file: str
    line: int
    header: Header
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    @property
    def is_exported(self) -> bool:
        """Whether it is from opmap's own CSV of a report, which says more than a table has to."""
        return {"status", "evidence", "group"} <= self.cells.keys()

    def error(self, cause: str) -> OpmapError:
        return OpmapError(f"{self.file}:{self.line}: {cause}")

    def contradicts(self, earlier: "Row", what: str, column: str) -> OpmapError:
        place = f"line {earlier.line}" if earlier.file == self.file else f"{earlier.file}:{earlier.line}"
        return self.error(f"{what} has the {column} '{self[column]}' here, but '{earlier[column]}' in {place}")

    def number(self, column: str, is_count: bool = False) -> float | None:
        """A cell's value, which may have a decimal comma and thousands separators. None if it is empty."""
        if not (text := self[column]):
            return None
        if grouped := _GROUPED.fullmatch(text):
            separator = grouped[1]
            if is_count or grouped["fraction"] or separator not in ".," or text.count(separator) > 1:
                text = text.replace(separator, "")
            elif separator != ("," if self.header.delimiter == ";" else "."):  # the likely decimal mark
                either = f"{text.replace(separator, '')} or {text.replace(',', '.')}0"
                raise self.error(f"the {column} '{text}' can be read in two ways; write {either}")
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = -1
        if value < 0 or not isfinite(value):
            raise self.error(f"the {column} '{shorten(self[column])}' should be a number that is not negative")
        return value


def find_header(given: Input) -> Header | None:
    """The line that names the columns. A title may stand above it."""
    lines = given.text[:_HEAD].split("\n")[:_MOST_TITLE_LINES]
    for number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS if "target" in line.lower() else ():
            columns = [cell.strip(' "\ufeff\t').lower() for cell in line.split(delimiter)]
            if "target" in columns and any(column in columns for column in OPERATOR_COLUMNS):
                return Header(number, delimiter, columns)
    return None


def read_rows(given: Input, header: Header) -> Iterator[Row]:
    """The rows below the header, without empty ones and repeats of the header."""
    if twice := [column for column in header.columns if column and header.columns.count(column) > 1]:
        raise OpmapError(f"{given.name}:{header.line}: there are two columns named '{twice[0]}'")
    body = io.StringIO("".join(given.text.split("\n", header.line)[header.line :]))
    reader = csv.reader(body, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line = header.line + 1
    try:
        for written in reader:
            cells = [re.sub(r"^'(?=\s*[=+\-@])", "", cell.strip()) for cell in written]  # undo a formula's escape
            padded = cells + [""] * (len(header.columns) - len(cells))
            row = Row(given.name, line, header, dict(zip(header.columns, padded, strict=False)))
            if any(cells[len(header.columns) :]):
                raise row.error(f"has more cells than the header; put quotes around text with a {header.delimiter!r}")
            if any(cells) and [cell.lower() for cell in cells] != header.columns:
                yield row
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise OpmapError(f"{given.name}:{line}: is not valid CSV: {error}") from error
