"""The top of a report's page. It is plain HTML, which reads well even where scripts are blocked."""

from itertools import accumulate, islice

from opmap.render import summary
from opmap.render.costs import run_costs
from opmap.render.html.page import Targets, folded, link, notes, table, text
from opmap.render.view import Shown
from opmap.reports.model import UNATTRIBUTED, Finding, Report
from opmap.reports.times import spell_time, time_by_target, total_time
from opmap.reports.totals import totals
from opmap.wording import count, percent

_FIRST_FINDINGS, _FIRST_CHARACTERS = 3, 720  # what fits beside the table
_LONGEST_LIST = 100


def figures(shown: Shown, targets: Targets) -> str:
    report = shown.report
    lines, names = "", dict[str, list[str]]()
    for label, words in run_costs(report):
        name, _, basis = label.title().partition(" ")
        # Time is in the table, and the icicle shows the costliest kernels, whose lines have no label.
        lines += f"<p><b>{name}</b> {text(words)}</p>\n" if name not in ("", "Time") else ""
        if name:
            names.setdefault(basis.strip("()").lower(), []).append(name)
    bases = "".join(f"{', '.join(same).capitalize()}: {basis}. " for basis, same in names.items())
    return (
        f'{_table(report, targets)}\n{lines}<p class="note">{bases}{summary.ESTIMATES}</p>\n'
        f"{notes(summary.listing_notes(shown))}{_legend(shown.labels)}"
    )


def _table(report: Report, targets: Targets) -> str:
    # Cycles have a line of their own.
    columns = [column for column in zip(*summary.table(report), strict=True) if column[0] != "Cycles"]
    heading, *body = map(list, zip(*columns, strict=True))
    found, times = totals(report), time_by_target(report)
    running = [total for total in found if total.status != "removed"]
    operators = sum(total.operators for total in running)
    macs = 0 if any(total.unknown_macs for total in running) else sum(total.macs for total in running)
    rows = {}
    for total, (title, *cells) in zip(found, body, strict=True):
        # With a profile, the only bars are those of time.
        bars = {} if times else {"Share": _bar(total.operators, operators), "MACs": _bar(total.macs, macs)}
        cells = [cell and text(cell) + bars.get(name, "") for name, cell in zip(heading[1:], cells, strict=True)]
        rows[total.target] = [targets.link(total.target, title), *cells]
    if times:
        whole = total_time(report)
        for number, timing in enumerate(report.timings, 1):
            if timing.target not in rows:  # it has no operators to filter by, so the link chooses its kernels
                title = timing.name if timing.target == UNATTRIBUTED else timing.target
                first = link("kernels", str(number), f'<span class="target">{text(title)}</span>')
                rows[timing.target] = [first, "0", *[""] * len(heading[2:])]
        heading.insert(1, "Time")
        for target, cells in rows.items():
            time = times.get(target)
            cells.insert(
                1, f"{spell_time(report, time)} ({text(percent(time, whole))}){_bar(time, whole)}" if time else ""
            )
    return table(heading, sorted((targets.number[target], cells) for target, cells in rows.items()))


def _bar(part: float, whole: float) -> str:
    if not whole:
        return ""
    return f'<svg class="bar" aria-hidden="true"><rect width="{part / whole:.1%}" height="100%"/></svg>'


def _legend(labels: dict[str, str]) -> str:
    rows = "".join(
        f"<dt>{link('region', label, text(label))}</dt><dd>{text(name)}</dd>\n"
        for name, label in islice(labels.items(), _LONGEST_LIST)
    )
    rest = _rest(len(labels), "name", "in their regions' details")
    return folded("Regions' full names", f'<dl id="legend">\n{rows}</dl>{rest}') if labels else ""


def findings(report: Report) -> str:
    """The most valuable few in full. The others, and the minor ones, are folded."""
    if not report.findings:
        return '<h2>Findings</h2>\n<p class="note">None.</p>'
    major, minor = ([pair for pair in enumerate(report.findings, 1) if pair[1].minor == kind] for kind in (False, True))
    lengths = accumulate(len(finding.message) for _, finding in major[:_FIRST_FINDINGS])
    first = max(1, sum(length <= _FIRST_CHARACTERS for length in lengths))
    title = count(len(major), "finding") + (", the most valuable first" if len(major) > 1 else "")
    parts = [f"<h2>{title}</h2>\n{_list(major[:first])}" if major else "<h2>Findings</h2>"]
    for noun, some in (("more finding", major[first:]), ("minor finding", minor)):
        if some:
            parts.append(folded(count(len(some), noun), _list(some)))
    return "\n".join(parts)


def _list(ranked: list[tuple[int, Finding]]) -> str:
    items = ""
    for rank, finding in ranked[:_LONGEST_LIST]:
        words = f"<b>{text(finding.code)}</b> {text(finding.message)}"
        items += f'<li value="{rank}">{link("finding", str(rank), words)}</li>\n'
    return f"<ol>\n{items}</ol>{_rest(len(ranked), 'finding', 'at their operators')}"


def _rest(number: int, noun: str, where: str) -> str:
    return notes([f"{count(number - _LONGEST_LIST, f'more {noun}')} can be read {where}."] * (number > _LONGEST_LIST))
