"""The words and figures above the listing, for every format that shows them."""

from collections import Counter

from opmap.graph import HOST
from opmap.render.costs import Line, build_title, run_costs
from opmap.render.listing import explain, shared_reason
from opmap.render.view import Shown
from opmap.reports.model import Finding, Report
from opmap.reports.totals import Total, totals
from opmap.wording import count, percent, quantity, size

ESTIMATES = "MACs (multiply-accumulates) and boundary bytes are static estimates."
_TOP_FINDINGS = 3
_FINDINGS_LENGTH = 2800  # characters, in a summary that is read in a minute


def _counted_apart(shown: Shown) -> list[str]:
    """A note on what `Shown.totalled` leaves out."""
    if not shown.view.by:
        return []
    operators = list(zip(shown.report.operators, shown.roles, strict=True))
    parts = []
    for role, words in (("constant", "for constants"), ("quantisation", "in quantise/dequantise pairs")):
        if targets := Counter(shown.report.target_of(operator) for operator, its in operators if its == role):
            where = ", ".join(f"{number:,} {target}" for target, number in targets.most_common())
            parts.append(f"{count(targets.total(), 'operator')} {words} ({where})")
    return [f"counted apart: {'; '.join(parts)}"] if parts else []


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
        + (f" ({count(total.regions, 'region')}{_calls(report, total)})" if total.regions else "")
        for total in totals(report)
    ]
    return count(len(report.operators), "operator") + (": " if parts else "") + ", ".join(parts)


def facts(report: Report) -> list[Line]:
    """The build, and its time and memory. A line without a label details the one before."""
    build = build_title(report)
    return [*([("build", build)] if build else []), *run_costs(report)]


def static_costs(report: Report) -> list[Line]:
    """What `table` adds to the headline."""
    found, lines = [total for total in totals(report) if total.status != "removed"], []
    if any(total.macs or total.unknown_macs for total in found):
        counted = [total for total in found if total.status != "unknown" or total.macs or total.unknown_macs]
        shares = ", ".join(f"{total.target} {_macs(total, found)}" for total in counted)
        lines.append(("multiply-accumulates (static estimate)", shares))
    if crossing := [f"{total.target} {size(total.boundary_bytes)}" for total in found if total.regions]:
        lines.append(("bytes across region boundaries (static estimate)", ", ".join(crossing)))
    return lines


def table(report: Report) -> list[list[str]]:
    """A heading, then a row for each of `totals`. Columns with nothing to show are left out."""
    found = totals(report)
    operators = sum(total.operators for total in found if total.status != "removed")
    rows = [["Target", "Operators", "Share", "Regions", "MACs", "Boundary", "Cycles"]]
    for total in found:
        runs = total.status != "removed"
        rows.append(
            [
                target_title(report, total),
                f"{total.operators:,}",
                percent(total.operators, operators) if runs else "",
                f"{total.regions:,}{_calls(report, total)}" if total.regions else "",
                _macs(total, found) if runs else "",
                size(total.boundary_bytes) if total.regions else "",
                "" if total.cycles is None else quantity(total.cycles),
            ]
        )
    used = [column for column in range(len(rows[0])) if column < 2 or any(row[column] for row in rows[1:])]
    return [[row[column] for column in used] for row in rows]


def _calls(report: Report, total: Total) -> str:
    calls = sum(region.calls for region in report.regions if region.target == total.target)
    return f", {count(calls, 'call')}" if calls != total.regions else ""


def _macs(total: Total, found: list[Total]) -> str:
    """A share is given only of a whole that is known."""
    running = [each for each in found if each.status != "removed"]
    if total.unknown_macs:
        return f"{quantity(total.macs)} + unknown" if total.macs else "unknown"
    if not total.macs or any(each.unknown_macs for each in running):
        return quantity(total.macs)
    return f"{quantity(total.macs)} ({percent(total.macs, sum(each.macs for each in running))})"


def notes(report: Report) -> list[str]:
    """The report's own notes, and what the compiler inserted."""
    found = [*report.warnings, *report.notes]
    if report.inserted:
        kinds = Counter(inserted.op for inserted in report.inserted).most_common()
        listed = ", ".join(f"{number:,} {op}" for op, number in kinds[:5]) + (", ..." if len(kinds) > 5 else "")
        found.append(f"the compiler inserted {count(len(report.inserted), 'operator')}, counted apart: {listed}")
    return found


def listing_notes(shown: Shown) -> list[str]:
    """`notes`, and what the lines below leave out."""
    reason = shared_reason(shown.report)
    said = [f"one reason holds for all operators on the host, {explain(reason)}"] if reason else []
    if shown.view.only and not shown.indices:
        said.append(f"no operator matches --only {','.join(sorted(shown.view.only))}")
    return [*_counted_apart(shown), *notes(shown.report), *said]


def top_findings(report: Report, more: bool) -> tuple[list[Finding], str | None]:
    """The findings to show, and one closing line for the others. `more` shows as many as are read in a minute."""
    major = [finding for finding in report.findings if not finding.minor]
    shown, length = list[Finding](), 0
    for finding in major if more else major[:_TOP_FINDINGS]:
        length += len(finding.message)
        if shown and length > _FINDINGS_LENGTH:
            break
        shown.append(finding)
    parts = []
    if others := len(major) - len(shown):
        parts.append(f"{count(others, 'more finding')}; {'HTML and JSON have all' if more else 'see --summary'}")
    if minor := Counter(finding.code for finding in report.findings if finding.minor):
        kinds = ", ".join(f"{number:,} {code}" for code, number in minor.most_common())
        parts.append(f"{count(minor.total(), 'finding')} too small to matter ({kinds})")
    return shown, ("and " if shown else "") + "; ".join(parts) if parts else None
