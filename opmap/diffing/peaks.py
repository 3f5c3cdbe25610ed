"""A change in a pool of memory, explained by what fills it at the old build's peak and at the new one's."""

from collections.abc import Hashable, Iterator, Sequence

from opmap.diffing.model import Contribution, Pair
from opmap.graph.analyses import grouped
from opmap.reports.model import MemoryPart, Report
from opmap.reports.peaks import name_part, name_step, peak_operators


def at_peaks(pool: str, old: Report, new: Report, pairs: Sequence[Pair]) -> Iterator[Contribution]:
    """Rows that add up to the pool's change, or none at all."""
    is_known = all(pool in each.allocations or pool not in each.memory for each in (old, new))
    if not is_known or old.memory.get(pool) == new.memory.get(pool):
        return
    before, after = (_parts(pool, report, side, pairs) for side, report in enumerate((old, new)))
    for key in after | before:
        first, second = before.get(key, []), after.get(key, [])
        name = name_part(new, second[0]) if second else f"{name_part(old, first[0])} (in OLD)"
        yield Contribution(name, _bytes(first), _bytes(second), _operators(first), _operators(second))


def peak_change(pool: str, old: Report, new: Report, pairs: Sequence[Pair]) -> str | None:
    """`the peak moved from the host's ELU %5 to CONV_2D %7`; None unless both builds show where it is."""
    before, after = peak_operators(old, pool), peak_operators(new, pool)
    if not (before and after):
        return None
    if set(after) == {second for first, second in pairs if first in before}:
        return f"the peak is still at {name_step(new, after)}"
    return f"the peak moved from {name_step(old, before)} to {name_step(new, after)}"


def _parts(pool: str, report: Report, side: int, pairs: Sequence[Pair]) -> dict[Hashable, list[MemoryPart]]:
    """By a key that the same part of the other build has too."""
    pair_of = {pair[side]: pair for pair in pairs if pair[side] is not None}

    def key(part: MemoryPart) -> Hashable:
        if part.tensor is None:
            return part.kind, pair_of.get(part.operator)
        if part.operator is None:
            return part.kind, report.tensors[part.tensor].name or (side, part.tensor)
        results = report.operators[part.operator].outputs
        return part.kind, pair_of.get(part.operator), results.index(part.tensor) if part.tensor in results else 0

    return grouped(report.allocations[pool].parts if pool in report.allocations else [], key)


def _bytes(parts: list[MemoryPart]) -> int:
    return sum(part.bytes for part in parts)


def _operators(parts: list[MemoryPart]) -> tuple[int, ...]:
    return tuple({part.operator for part in parts if part.operator is not None})
