"""The summary's lines on memory: each pool's size, what fills it at its peak, its traffic, and the weights."""

from collections.abc import Iterator

from opmap.render.places import within
from opmap.reports.model import Report
from opmap.reports.peaks import name_step, peak_operators, spell_parts
from opmap.wording import percent, size

_MOST_PARTS = 5


def memory_lines(report: Report, most_parts: int = _MOST_PARTS) -> Iterator[tuple[str, str]]:
    pool = explained_pool(report)
    if said := "; ".join(filter(None, [_by_pool(report.memory), _peak(report, pool)])):
        yield "memory (the compiler's figure)", said
    if pool:
        yield from (("", line) for line in spell_parts(report, pool, most_parts))
    if report.traffic:
        yield "traffic (the compiler's estimate)", f"{_by_pool(report.traffic)} an inference"
    if weights := report.weights:
        share = percent(weights.encoded, weights.original) if weights.encoded < weights.original else ""
        encoded = size(weights.encoded) + (f" ({share})" if share else "")
        yield "weights (the compiler's figure)", f"{size(weights.original)}, encoded in {encoded}"


def explained_pool(report: Report) -> str | None:
    """SRAM, which is the scarce one; or wherever the tensors lie, if the build has none."""
    if "sram" in report.allocations or "sram" in report.memory:
        return "sram" if "sram" in report.allocations else None
    return next(iter(report.allocations), None)


def _by_pool(figures: dict[str, int]) -> str:
    return ", ".join(f"{pool} {size(used)}" for pool, used in figures.items())


def _peak(report: Report, pool: str | None) -> str | None:
    if pool or peak_operators(report, "sram"):
        pool = pool or "sram"
        return f"{pool.upper()} peaks at {_step(report, peak_operators(report, pool))}"
    return "the records do not show where SRAM peaks" if any(each.sram for each in report.operators) else None


def _step(report: Report, indices: tuple[int, ...]) -> str:
    return name_step(report, indices) + within(report, [report.operators[index] for index in indices])
