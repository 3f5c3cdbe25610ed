"""Plain text for a pipe or a file: whole lines, one an operator, each with its target."""

from typing import NamedTuple

from opmap.render import summary
from opmap.render.breakdown import breakdown
from opmap.render.listing import Row, explain, legend, rows
from opmap.render.view import Shown
from opmap.wording import printable


class Widths(NamedTuple):
    """Of the columns before a row's text."""

    target: int
    cost: int

    @classmethod
    def of(cls, listed: list[Row]) -> "Widths":
        return cls(max(9, *(len(row.target) for row in listed)), max(len(row.cost) for row in listed))


def render(shown: Shown) -> str:
    report, totalled = shown.report, shown.totalled
    lines = [summary.headline(totalled)]
    facts = [*summary.facts(report), *summary.static_costs(totalled)]
    lines += [f"{label}: {text}" if label else f"  {text}" for label, text in facts]
    lines += [f"note: {note}" for note in summary.listing_notes(shown)]
    findings, others = summary.top_findings(report, shown.view.summary and not shown.view.by)
    if findings or others:
        lines += ["", *(f"[{finding.code}] {finding.message}" for finding in findings), *filter(None, [others])]
    if table := breakdown(shown):
        lines += ["", *aligned(table.cells(), table.last)]
    if listed := rows(shown):
        widths = Widths.of(listed)
        lines += ["", *(_line(row, widths) for row in listed)]
    if labels := legend(shown, listed, findings):
        lines += ["", "Regions:", *(f"  [{label}] {name}" for label, name in labels)]
    return "".join([printable(line) + "\n" for line in lines])


def aligned(cells: list[list[str]], last: str) -> list[str]:
    """Figures to the right, between the first column and the one with the title `last`."""
    formats = [
        f"{'>' if at and column[0] != last else '<'}{max(map(len, column))}"
        for at, column in enumerate(zip(*cells, strict=True))
    ]
    return ["  ".join(map(format, row, formats)).rstrip() for row in cells]


def margin(row: Row, widths: Widths) -> str:
    """What stands before a row's text."""
    if row.kind in ("title", "function"):
        return ""
    if row.kind == "glue":
        return " " * (widths.target + 4)
    cost = f" {row.cost:>{widths.cost}}" if widths.cost else ""
    return f"{row.target:<{widths.target}}{cost} <- {'    ' if row.kind == 'member' else ''}"


def trailer(row: Row, *more: str) -> str:
    """What stands after it."""
    said = [*row.remarks, *more]
    return f"{f'  [{row.region}]' if row.region else ''}{'  # ' if said else ''}{'; '.join(said)}"


def _line(row: Row, widths: Widths) -> str:
    return margin(row, widths) + row.text + (trailer(row, explain(row.reason)) if row.reason else trailer(row))
