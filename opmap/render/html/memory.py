"""The data of the page's chart of memory over the run."""

from opmap.render.memory import explained_pool
from opmap.reports.model import Report
from opmap.reports.peaks import name_part, name_step, peak_operators


def memory_chart(report: Report) -> dict[str, object] | None:
    if not (pool := explained_pool(report)):
        return None
    allocation = report.allocations[pool]
    parts = sorted(allocation.parts, key=lambda part: -part.bytes)
    return {
        "pool": pool.upper(),
        "steps": allocation.steps,
        "peak": allocation.peak,
        "where": name_step(report, peak_operators(report, pool)),
        "total": allocation.total,
        "parts": [{"bytes": part.bytes, "name": name_part(report, part), "operator": part.operator} for part in parts],
    }
