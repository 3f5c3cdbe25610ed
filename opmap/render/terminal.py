"""Text for a terminal: a colour a target, a summary table, and lines cut to its width."""

import textwrap
from collections.abc import Iterator
from itertools import cycle, pairwise

from rich import box
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.table import Table
from rich.text import Text

from opmap.render import summary
from opmap.render.breakdown import breakdown
from opmap.render.listing import Row, explain, legend, rows
from opmap.render.text import Widths, aligned, margin, trailer
from opmap.render.view import Shown
from opmap.reports.model import Reason, Report
from opmap.reports.totals import totals
from opmap.wording import printable, shorten

_PALETTE = ("green", "cyan", "magenta", "blue", "bright_green", "bright_cyan", "bright_magenta", "bright_blue")
_BY_STATUS = {"host": "yellow", "removed": "dim", "unknown": "red"}
_SHORT_LABELS = {"multiply-accumulates": "MACs", "bytes across region boundaries": "boundary"}
_LONGEST_TITLE = 20
_DIM, _BOLD = Style(dim=True), Style(bold=True)


def render(shown: Shown) -> str:
    report, totalled = shown.report, shown.totalled
    console, palette = Console(highlight=False, markup=False, emoji=False), cycle(_PALETTE)
    styles = {total.target: Style.parse(_BY_STATUS.get(total.status) or next(palette)) for total in totals(report)}
    with console.capture() as captured:
        console.print(printable(summary.headline(totalled)), style=_BOLD)
        if not shown.view.by:
            console.print(_totals(report, styles))
            console.print(summary.ESTIMATES, style=_DIM)
        facts = [*summary.facts(report), *(summary.static_costs(totalled) if shown.view.by else ())]
        console.print(_labelled([*map(_with_basis, facts), *(("note", note) for note in summary.listing_notes(shown))]))
        findings, others = summary.top_findings(report, shown.view.summary and not shown.view.by)
        if findings or others:
            console.print()
            more = [("", others)] if others else []
            console.print(_labelled([(finding.code, finding.message) for finding in findings] + more))
        if table := breakdown(shown):
            console.print()
            cells = table.cells()
            if cells[0][-1] == "Reason":
                console.print(Segments(_kinds(cells, styles, console.width)), crop=False)
            else:
                console.print(_breakdown(cells, table.last, styles))
        if listed := rows(shown):
            console.print()
            widths = Widths.of(listed)
            segments = (
                part
                for above, row in pairwise([listed[0]._replace(reason=None), *listed])
                for part in _line(row, above.reason, styles.get(row.target), widths, console.width)
            )
            console.print(Segments(segments), crop=False)
        if labels := legend(shown, listed, findings):
            console.print()
            console.print(_labelled([(label, shorten(name, 200)) for label, name in labels]), style=_DIM)
    return captured.get()


def _with_basis(fact: tuple[str, str]) -> tuple[str, str]:
    """A short label leaves the line to the figures; what kind of figure they are follows them."""
    label, _, basis = fact[0].partition(" (")
    return _SHORT_LABELS.get(label, label), f"{fact[1]} ({basis}" if basis else fact[1]


def _totals(report: Report, styles: dict[str, Style]) -> Table:
    heading, *body = summary.table(report)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column, title in enumerate(heading):
        table.add_column(title, justify="right" if column else "left", overflow="fold")
    for (target, *figures), style in zip(body, styles.values(), strict=True):
        table.add_row(Text(printable(target), style), *figures)
    return table


def _breakdown(cells: list[list[str]], last: str, styles: dict[str, Style]) -> Table:
    """A layer keeps to one line, so that the tree fits the screen."""
    heading, *body = cells
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    for column, title in enumerate(heading):
        is_figure = column and title != last
        table.add_column(
            Text(printable(shorten(title, _LONGEST_TITLE)), styles.get(title, "")),
            style=styles.get(title, ""),
            justify="right" if is_figure else "left",
            no_wrap=title not in (last, heading[0]),
        )
    for row in body:
        table.add_row(*(Text(printable(cell), no_wrap=True, overflow="ellipsis") for cell in row))
    return table


def _kinds(cells: list[list[str]], styles: dict[str, Style], columns: int) -> Iterator[Segment]:
    """A column would leave a reason too little room, so it gets lines of its own, as in the listing."""
    heading, *lines = aligned([[printable(cell) for cell in row[:-1]] for row in cells], "")
    yield Segment(f"{heading}\n", _BOLD)
    for line, row in zip(lines, cells[1:], strict=True):
        style = next(
            (styles.get(title) for title, cell in zip(cells[0], row, strict=True) if cell and title in styles), None
        )
        yield Segment(f"{line}\n", style)
        for part in textwrap.wrap(
            printable(row[-1]), max(columns, 20), initial_indent="  ^ ", subsequent_indent="    "
        ):
            yield Segment(f"{part}\n", _DIM)


def _labelled(items: list[tuple[str, str]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style=_BOLD, no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in items:
        grid.add_row(Text(printable(label)), Text(printable(text)))
    return grid


def _line(row: Row, said: Reason | None, style: Style | None, widths: Widths, columns: int) -> Iterator[Segment]:
    """The text gives way to the remarks, up to half of the line.

    A reason gets lines of its own and is never cut, but is not repeated if it was `said` for the line above.
    """
    start, text = printable(margin(row, widths)), printable(row.text)
    room = max(columns - cell_len(start), 16)
    after = printable(trailer(row))
    after = _cut(after, max(room // 2, room - cell_len(text)))
    yield Segment(start, style)
    text_style = {"heading": _BOLD + style, "title": _BOLD, "function": _BOLD, "glue": _DIM}.get(row.kind)
    yield Segment(_cut(text, room - cell_len(after)), text_style)
    yield Segment(after, _DIM)
    yield Segment.line()
    if row.reason and row.reason != said:
        reason = printable(explain(row.reason))
        for part in textwrap.wrap(reason, room, initial_indent="  ^ ", subsequent_indent="    "):
            yield Segment(" " * cell_len(start) + part, style)
            yield Segment.line()


def _cut(text: str, room: int) -> str:
    return text if cell_len(text) <= room else set_cell_size(text, room - 3) + "..."
