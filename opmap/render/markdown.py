"""GitHub-flavoured Markdown, and the means to keep a model's text from becoming markup in it."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate

from opmap.render import summary
from opmap.render.breakdown import breakdown, by_layer
from opmap.render.listing import Row, explain, legend, rows
from opmap.render.view import Shown
from opmap.wording import count, printable, shorten

LONGEST = 59_000  # characters; GitHub takes 65,536 in a comment, and a job may add its own

# An underscore inside a word is no emphasis. The last three would start a link, a mention or an emoji.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#!]|(?<![^\W_])_|_(?![^\W_])|@|:(?=\S)|(?<=www)\.")


def escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def code(text: str) -> str:
    """A code span for a table's cell."""
    text = printable(text).replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    space = " " if "`" in text else ""
    return f"{fence}{space}{text}{space}{fence}" if text else ""


def table(heading: Sequence[str], body: Iterable[Sequence[str]], figures: bool = False) -> list[str]:
    """The lines of a table of cells that are Markdown already. With `figures`, all columns but the first are such."""
    rule = ["---:" if figures and column else "---" for column in range(len(heading))]
    return [f"| {' | '.join(row)} |" for row in (heading, rule, *body)]


def render(shown: Shown) -> str:
    """The summary, the findings and the layers; then as much of the listing as fits."""
    lines = _summary(shown)
    has_layers = any(operator.name or operator.path for operator in shown.report.operators)
    if found := breakdown(shown) or (by_layer(shown) if has_layers and not shown.view.summary else None):
        cells = found.cells(indent="\N{EM SPACE}")
        heading, *body = [[escape(cell).replace("\N{EM SPACE}", "&emsp;") for cell in row] for row in cells]
        lines += ["", *fitted(table(heading, body), LONGEST // (1 if shown.view.by else 2) - length_of(lines), "row")]
    listed, room = rows(shown), LONGEST - length_of(lines)
    listing = _listing(shown, listed) if len(listed) < room // 10 else None  # no row is shorter
    if listed and (listing is None or length_of(listing) > room):
        if not (shown.view.only or shown.view.sort):
            lines += [
                "",
                "The listing is too long for a comment, so offloaded and removed operators are left out.",
            ]
            shown = Shown(shown.report, shown.view._replace(only=frozenset({"host", "unknown"})))
            listed = rows(shown)
        listing = fitted(_listing(shown, listed[: room // 10]), room, "line", len(listed) - room // 10)
    return "\n".join(fitted([*lines, *(listing or ())], LONGEST + 500, "line")) + "\n"


def _summary(shown: Shown) -> list[str]:
    report, totalled = shown.report, shown.totalled
    heading, *body = summary.table(totalled)
    lines = [f"**{escape(summary.headline(totalled))}**", ""]
    lines += [*table(heading, ([escape(cell) for cell in row] for row in body), figures=True), "", summary.ESTIMATES]
    if facts := summary.facts(report):
        lines += ["", *(f"- {label}: {escape(text)}" if label else f"  - {escape(text)}" for label, text in facts)]
    for note in summary.listing_notes(shown):
        lines += ["", f"Note: {escape(note)}"]
    findings, others = summary.top_findings(report, more=True)
    if findings or others:
        lines += ["", *(f"1. **{escape(finding.code)}**: {escape(finding.message)}" for finding in findings)]
        lines += ["", escape(others)] if others else []
    return lines


def _listing(shown: Shown, listed: list[Row]) -> list[str]:
    if not listed:
        return []
    lines = ["", *table(("Target", "Operator", "Remarks"), map(_cells, listed))]
    if labels := legend(shown, listed, shown.report.findings):
        lines += ["", *table(("Region", "Name"), ((escape(label), code(shorten(name, 200))) for label, name in labels))]
    return lines


def _cells(row: Row) -> tuple[str, str, str]:
    said = [row.cost, f"[{row.region}]" if row.region else "", *row.remarks, explain(row.reason) if row.reason else ""]
    text = f"**{escape(row.text)}**" if row.kind in ("title", "function", "heading") else code(row.text)
    return escape(row.target), ("&emsp;" if row.kind == "member" else "") + text, escape("; ".join(filter(None, said)))


def length_of(lines: list[str]) -> int:
    return sum(map(len, lines)) + len(lines)


def fitted(lines: list[str], room: int, noun: str, beyond: int = 0) -> list[str]:
    """The first lines that fit, and how many did not. `beyond` counts more that were never made."""
    kept = sum(1 for length in accumulate(len(line) + 1 for line in lines) if length <= room)
    if left := len(lines) - kept + max(beyond, 0):
        return [*lines[:kept], "", f"Left out: {count(left, f'more {noun}')}. The text and HTML formats have all."]
    return lines
