"""The layout of `tvmc compile --dump-offloads`, for scripts that read it."""

from collections import Counter
from itertools import chain

from opmap.render.listing import in_order
from opmap.render.view import Shown
from opmap.reports.model import Glue, Operator, Report
from opmap.wording import printable_lines


def render(shown: Shown) -> str:
    report = shown.report
    counts = Counter(_target(report, operator) for operator in report.operators)
    lines = ["Total number of operators and distribution by targets", f"Total: {len(report.operators)}"]
    lines += [*(f"{target}: {number}" for target, number in counts.items()), ""]
    # Unlike the text format, tvmc gathers a composite's operators at its first one.
    blocks: list[list[str]] = []
    groups: dict[int, list[str]] = {}
    for at in () if shown.view.summary else in_order(shown):
        if isinstance(at, Glue):
            blocks.append([" " * 22 + at.text])
            continue
        item = report.operators[at]
        placement, start = report.placement_of(item), f"{_target(report, item):<15}<-     "
        if placement is None or placement.composite is None or placement.group is None:
            blocks.append([start + item.text])
            continue
        if placement.group not in groups:
            blocks.append(groups.setdefault(placement.group, [start + placement.composite]))
        groups[placement.group].append(f"{start}     {item.text}")
    return printable_lines(chain(lines, *blocks))


def _target(report: Report, operator: Operator) -> str:
    return "generic" if operator.status == "host" else report.target_of(operator)
