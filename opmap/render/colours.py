"""A colour for each target, the same in every picture. They are Okabe and Ito's, chosen for colour-blind readers."""

from itertools import cycle

from opmap.reports.model import Report
from opmap.reports.times import timed_status
from opmap.reports.totals import totals

_OFFLOADED = ("#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#f0e442")
_BY_STATUS = {"host": "#e69f00", "removed": "#999999", "unknown": "#d55e00"}


def colours(*reports: Report) -> dict[str, str]:
    """Every target of the reports: those that offload, busiest first; then the host, the removed and the unknown."""
    statuses = {total.target: total.status for report in reports for total in totals(report)}
    for report in reports:
        for placement in {placement: None for operator in report.operators for placement in operator.placements}:
            statuses.setdefault(placement.target, "host" if report.is_host(placement) else "offloaded")
        for timing in report.timings:
            statuses.setdefault(timing.target, timed_status(report, timing.target))
    order, palette = ["offloaded", *_BY_STATUS], cycle(_OFFLOADED)
    ranked = sorted(statuses.items(), key=lambda item: order.index(item[1]))
    return {target: _BY_STATUS.get(status) or next(palette) for target, status in ranked}
