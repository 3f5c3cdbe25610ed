"""A row an operator, for a spreadsheet; or with `--summary`, a row a target."""

import csv
import io

from opmap.render.listing import View, in_order
from opmap.reports.figures import FIGURES
from opmap.reports.model import Operator, Report
from opmap.reports.totals import totals
from opmap.wording import printable

_PLACEMENT = ("target", "region", "composite", "group")
_BEFORE = ("function", "id", "op", "name", "status")
_AFTER: tuple[str, ...] = ("evidence", "macs", "cycles", "folded_into", "note", "location", "text")
_AFTER += tuple(figure.name for figure in FIGURES if figure.name not in _AFTER)  # so that no column ever moves
_TOTAL = ("target", "status", "operators", "regions", "macs", "unknown_macs", "boundary_bytes", "cycles")


def render(report: Report, view: View) -> str:
    table: list[list[object]]
    if view.summary:
        table = [[*_TOTAL], *([getattr(total, column) for column in _TOTAL] for total in totals(report))]
    else:
        table = [[*_BEFORE, *_PLACEMENT, "reason_kind", "reason", *_AFTER]]
        table += [_row(item) for item in in_order(report, view) if isinstance(item, Operator)]
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows([_cell(value) for value in row] for row in table)
    return out.getvalue()


def _row(operator: Operator) -> list[object]:
    """Several placements share the cells, in one order, parted by semicolons."""
    placed = (";".join(_cell(getattr(placement, key)) for placement in operator.placements) for key in _PLACEMENT)
    reason = (operator.reason.kind, operator.reason.text) if operator.reason else (None, None)
    before, after = ((getattr(operator, column) for column in columns) for columns in (_BEFORE, _AFTER))
    return [*before, *(cell if cell.strip(";") else None for cell in placed), *reason, *after]


def _cell(value: object) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    text = "" if value is None else printable(str(value))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
