"""A row an operator, for a spreadsheet; or with `--summary`, a row a target; or with `--by`, its table."""

import csv
import io

from opmap.render.breakdown import Breakdown, breakdown
from opmap.render.view import Shown
from opmap.reports.figures import FIGURES
from opmap.reports.model import Operator
from opmap.reports.times import time_by_target, timed_status
from opmap.reports.totals import Total, totals
from opmap.wording import printable

_PLACEMENT = ("target", "region", "composite", "group")
_BEFORE = ("function", "id", "op", "name", "status")
_AFTER: tuple[str, ...] = ("evidence", "macs", "cycles", "folded_into", "note", "location", "text")
_AFTER += tuple(figure.name for figure in FIGURES if figure.name not in _AFTER)  # so that no column ever moves
_TOTAL = ("target", "status", "operators", "regions", "macs", "unknown_macs", "boundary_bytes", "cycles")


def render(shown: Shown) -> str:
    found = breakdown(shown)
    table = _breakdown(shown, found) if found else _totals(shown) if shown.view.summary else _operators(shown)
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows([_cell(value) for value in row] for row in table)
    return out.getvalue()


def _time_unit(shown: Shown) -> list[str]:
    """The title of a column for measured time, if there is any."""
    return ["ticks" if timing.microseconds is None else "microseconds" for timing in shown.report.timings[:1]]


def _totals(shown: Shown) -> list[list[object]]:
    unit, times = _time_unit(shown), time_by_target(shown.report)
    found = {total.target: total for total in totals(shown.report)}
    for target in times:
        found.setdefault(target, Total(target, timed_status(shown.report, target)))
    rows = [
        [*(getattr(total, column) for column in _TOTAL), *(times.get(target) for _ in unit)]
        for target, total in found.items()
    ]
    return [[*_TOTAL, *unit], *rows]


def _breakdown(shown: Shown, found: Breakdown) -> list[list[object]]:
    costs = [_time_unit(shown)[0] if each.title == "Time" else each.title.lower() for each in found.measures]
    table: list[list[object]] = [[found.first.lower(), "depth", "operators", "targets", *costs, found.last.lower()]]
    for name, depth, targets, figures, why in found.entries:
        table.append(
            [name, depth, sum(targets.values()), ";".join(targets), *(figure or None for figure in figures), why]
        )
    return table


def _operators(shown: Shown) -> list[list[object]]:
    """A kernel's time stands once, with its first member, so that the column adds up."""
    report, unit = shown.report, _time_unit(shown)
    indices = list(shown.indices)
    times = {index: sum(timing.duration for timing in shown.times.starting_at(index)) for index in indices if unit}
    kernels = {index: timing.name for timing in report.timings for index in timing.indices}
    if shown.view.sort:
        is_timed = unit and shown.view.sort == "time"
        indices.sort(key=lambda index: -(times[index] if is_timed else shown.measures[0].of([index]) or 0))
    table: list[list[object]] = [
        [*_BEFORE, *_PLACEMENT, "reason_kind", "reason", *_AFTER, *(unit and ["kernel", *unit])]
    ]
    for index in indices:
        table.append([*_row(report.operators[index]), *([kernels.get(index), times[index] or None] if unit else ())])
    for timing in () if shown.view.only else report.timings:
        if not timing.indices:
            cells: dict[object, object] = {"target": timing.target, "kernel": timing.name, unit[0]: timing.duration}
            table.append([cells.get(column) for column in table[0]])
    return table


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
