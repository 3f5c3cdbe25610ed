"""The words and figures above the listing, for every format that shows them."""

from collections import Counter

from opmap.graph import HOST
from opmap.reports.model import Finding, Report
from opmap.reports.totals import Total, totals
from opmap.wording import count, percent, quantity, size

ESTIMATES = "MACs (multiply-accumulates) and boundary bytes are static estimates."
_TOP_FINDINGS = 3


def target_title(report: Report, total: Total) -> str:
    """A target's name; for the host, with what the host is."""
    if total.target != HOST or not report.host:
        return total.target
    launched = f", hosted on {report.launcher}" if report.launcher else ""
    return f"{HOST} ({report.host}{launched})"


def headline(report: Report) -> str:
    """`32 operators: 22 ethos-u (3 regions), 4 cmsis-nn (1 region), 6 host`."""
    parts = [
        f"{total.operators:,} {target_title(report, total)}"
        + (f" ({count(total.regions, 'region')})" if total.regions else "")
        for total in totals(report)
    ]
    return count(len(report.operators), "operator") + (": " if parts else "") + ", ".join(parts)


def cost_lines(report: Report) -> list[str]:
    """What `table` adds to the headline, as sentences."""
    found = [total for total in totals(report) if total.status != "removed"]
    macs, lines = sum(total.macs for total in found), []
    if any(total.macs or total.unknown_macs for total in found):
        shares = ", ".join(f"{total.target} {_macs(total, macs)}" for total in found)
        lines.append(f"multiply-accumulates (static estimate): {shares}")
    if crossing := [f"{total.target} {size(total.boundary_bytes)}" for total in found if total.regions]:
        lines.append(f"bytes across region boundaries (static estimate): {', '.join(crossing)}")
    if cycles := [f"{total.target} {quantity(total.cycles)}" for total in found if total.cycles is not None]:
        lines.append(f"cycles (the compiler's estimate): {', '.join(cycles)}")
    return lines


def table(report: Report) -> list[list[str]]:
    """A heading, then a row for each of `totals`. Columns with nothing to show are left out."""
    found = totals(report)
    operators = sum(total.operators for total in found if total.status != "removed")
    macs = sum(total.macs for total in found if total.status != "removed")
    rows = [["Target", "Operators", "Share", "Regions", "MACs", "Boundary", "Cycles"]]
    for total in found:
        runs = total.status != "removed"
        rows.append(
            [
                target_title(report, total),
                f"{total.operators:,}",
                percent(total.operators, operators) if runs else "",
                f"{total.regions:,}" if total.regions else "",
                _macs(total, macs) if runs else "",
                size(total.boundary_bytes) if total.regions else "",
                "" if total.cycles is None else quantity(total.cycles),
            ]
        )
    used = [column for column in range(len(rows[0])) if column < 2 or any(row[column] for row in rows[1:])]
    return [[row[column] for column in used] for row in rows]


def _macs(total: Total, whole: int) -> str:
    if total.unknown_macs and not total.macs:
        return "unknown"
    known = f"{quantity(total.macs)} ({percent(total.macs, whole)})" if total.macs else "0"
    return f"{known} + unknown" if total.unknown_macs else known


def notes(report: Report) -> list[str]:
    """The report's own notes, and what the compiler inserted."""
    if not report.inserted:
        return [*report.warnings, *report.notes]
    kinds = Counter(inserted.op for inserted in report.inserted).most_common()
    listed = ", ".join(f"{number:,} {op}" for op, number in kinds[:5]) + (", ..." if len(kinds) > 5 else "")
    return [
        *report.warnings,
        *report.notes,
        f"the compiler inserted {count(len(report.inserted), 'operator')}, counted apart: {listed}",
    ]


def top_findings(report: Report, whole: bool) -> tuple[list[Finding], str | None]:
    """The findings to show, and a line about any others."""
    shown = report.findings if whole else report.findings[:_TOP_FINDINGS]
    others = len(report.findings) - len(shown)
    return shown, f"and {count(others, 'more finding')}; --summary shows all" if others else None
