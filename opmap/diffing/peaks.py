"""A change in a pool of memory, explained by what fills it at the old build's peak and at the new one's."""

from collections.abc import Hashable, Iterator

from opmap.diffing.correspondence import Correspondence
from opmap.diffing.model import Contribution
from opmap.graph.analyses import grouped
from opmap.reports.model import MemoryPart
from opmap.reports.peaks import name_part, name_step, peak_operators


def at_peaks(pool: str, found: Correspondence) -> Iterator[Contribution]:
    """Rows that add up to the pool's change, or none at all."""
    old, new = found.old, found.new
    is_known = all(pool in each.allocations or pool not in each.memory for each in (old, new))
    if not is_known or old.memory.get(pool) == new.memory.get(pool):
        return
    before, after = (_parts(pool, found, side) for side in (0, 1))
    for key in after | before:
        first, second = before.get(key, []), after.get(key, [])
        name = name_part(new, second[0]) if second else f"{name_part(old, first[0])} (in OLD)"
        yield Contribution(name, _bytes(first), _bytes(second), _operators(first), _operators(second))


def peak_change(pool: str, found: Correspondence) -> str | None:
    """`the peak moved from the host's ELU %5 to CONV_2D %7`; None unless both builds show where it is."""
    old, new = found.old, found.new
    before, after = peak_operators(old, pool), peak_operators(new, pool)
    if not (before and after):
        return None
    if set(after) == {found.pair_of[0][index][1] for index in before}:
        return f"the peak is still at {name_step(new, after)}"
    return f"the peak moved from {name_step(old, before)} to {name_step(new, after)}"


def _parts(pool: str, found: Correspondence, side: int) -> dict[Hashable, list[MemoryPart]]:
    """By a key that the same part of the other build has too."""
    report, pair_of = (found.old, found.new)[side], found.pair_of[side]

    def key(part: MemoryPart) -> Hashable:
        if part.tensor is None:
            return part.kind, None if part.operator is None else pair_of[part.operator]
        if part.operator is None:
            return part.kind, report.tensors[part.tensor].name or (side, part.tensor)
        results = report.operators[part.operator].outputs
        return part.kind, pair_of[part.operator], results.index(part.tensor) if part.tensor in results else 0

    return grouped(report.allocations[pool].parts if pool in report.allocations else [], key)


def _bytes(parts: list[MemoryPart]) -> int:
    return sum(part.bytes for part in parts)


def _operators(parts: list[MemoryPart]) -> tuple[int, ...]:
    return tuple({part.operator for part in parts if part.operator is not None})
