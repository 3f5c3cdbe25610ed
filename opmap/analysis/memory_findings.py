"""Findings about SRAM: a build that overran its limit, and a peak that stands well above the rest of the run."""

from typing import NamedTuple

from opmap.mapping import Overrun
from opmap.reports.model import Finding, Report
from opmap.reports.peaks import fixed_bytes, name_step, peak_operators, peak_parts
from opmap.wording import size

PEAK, OVERRUN = "memory-peak", "memory-overrun"

# A peak stands out if at most so many steps rise above the rest, by these bytes, and by these shares of the peak and
# of the whole pool, which may hold the weights too.
_MOST_STEPS, _LEAST_BYTES, _SHARE_OF_PEAK, _SHARE_OF_POOL = 2, 8192, 1 / 3, 1 / 5
_MOST_PARTS = 3


class _Spike(NamedTuple):
    operators: tuple[int, ...]
    rest: int  # the most that is in use while any other runs


def add_memory_finding(report: Report, overrun: Overrun | None) -> None:
    """An overrun comes before all but a mismatch. A peak comes last of those that matter."""
    if overrun:
        place = sum(finding.code == "mismatch" for finding in report.findings)
        report.findings.insert(place, _overrun(report, overrun))
    # If the tensors lie in DRAM, SRAM is a cache, which the compiler fills as far as it may.
    elif "dram" not in report.allocations and (spike := _spike(report, "sram")):
        words = f"{_peak(report, 'sram', spike)} {_advice(report, 'sram', spike.rest + fixed_bytes(report, 'sram'))}"
        finding = Finding(PEAK, words.rstrip(), (), spike.operators, peak_operators(report, "sram"))
        report.findings.insert(sum(not each.minor for each in report.findings), finding)


def _overrun(report: Report, overrun: Overrun) -> Finding:
    pool, used, limit, option = overrun
    spike, causes = _spike(report, pool), peak_operators(report, pool) if pool in report.allocations else ()
    sentences = [
        f"The build needs {size(used)} of {pool.upper()}, {size(used - limit)} over the {size(limit)} of {option}.",
        _peak(report, pool, spike) if causes else "",
        _advice(report, pool, limit + report.memory.get(pool, used) - used),
    ]
    indices, also = (spike.operators, (PEAK,)) if spike else (causes, ())
    return Finding(OVERRUN, " ".join(filter(None, sentences)), (), indices, causes, also=also)


def _spike(report: Report, pool: str) -> _Spike | None:
    if pool not in report.allocations or not peak_operators(report, pool):
        return None
    allocation = report.allocations[pool]
    peak = allocation.steps[allocation.peak]
    least = max(_LEAST_BYTES, _SHARE_OF_PEAK * peak.bytes, _SHARE_OF_POOL * allocation.total)
    above, steps = set(peak.indices), 1
    for step in sorted(allocation.steps, key=lambda step: -step.bytes):
        if step.indices and above.issuperset(step.indices):
            continue  # another part of the same operator
        if peak.bytes - step.bytes >= least:
            return _Spike(tuple(sorted(above)), step.bytes) if _has_others(report, above) else None
        if steps == _MOST_STEPS or not step.indices:
            return None
        above, steps = above.union(step.indices), steps + 1
    return None


def _has_others(report: Report, above: set[int]) -> bool:
    """A cascade of most of the model is no spike."""
    return 2 * len(above) <= len(report.operators)


def _peak(report: Report, pool: str, spike: _Spike | None) -> str:
    causes = peak_operators(report, pool)
    parts = "; ".join(f"{name} ({size(used)})" for used, name in peak_parts(report, pool, _MOST_PARTS))
    text = f"{pool.upper()} peaks at {name_step(report, causes)}, with {size(report.allocations[pool].total)}: {parts}."
    if not spike:
        return text
    others = tuple(index for index in spike.operators if index not in causes)
    but = f"Apart from that and {name_step(report, others)}" if others else "Elsewhere"
    return f"{text} {but}, {size(spike.rest + fixed_bytes(report, pool))} would do."


def _advice(report: Report, pool: str, wanted: int) -> str:
    amount = str(wanted) if wanted % 1024 else f"{wanted // 1024}KiB"
    return f"Try `opmap fix --max-memory {pool}={amount}`." if report.format == "tflite" else ""
