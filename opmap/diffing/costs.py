"""The change in time, cycles and memory, the operators behind it, and the limits that a gate sets on it."""

import dataclasses
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from opmap.diffing.builds import clock, has_unknown_clocks, other_clock
from opmap.diffing.contributions import by_kernel, by_operator, with_conversions_pooled
from opmap.diffing.correspondence import Correspondence
from opmap.diffing.model import Contribution, Cost, Unit
from opmap.diffing.peaks import at_peaks, peak_change
from opmap.errors import OpmapError
from opmap.reports.model import UNATTRIBUTED, Report
from opmap.reports.times import total_time
from opmap.wording import duration, quantity, size

TIME, CYCLES, ESTIMATED_TIME = "time", "cycles", "estimated time"
_ROUNDING = 0.001  # of each contribution
HOW_TO_GET = {
    "speed": "measured time comes from a profile (--profile), and cycles from a compiler that estimates them",
    "memory": "a report has the compiler's own, from `opmap compile`, `opmap run` or --log",
}


def costs_of(report: Report) -> dict[tuple[str, Unit], float]:
    """The figures that a report has for one inference, by name and unit."""
    found: dict[tuple[str, Unit], float] = {}
    if report.timings:
        unit: Unit = "ticks" if report.timings[0].microseconds is None else "microseconds"
        found[TIME, unit] = round(total_time(report), 3)  # so that the order of a sum makes no difference
    if report.estimate:
        found[CYCLES, "cycles"] = report.estimate.cycles
        if report.estimate.microseconds is not None:
            found[ESTIMATED_TIME, "microseconds"] = report.estimate.microseconds
    elif cycles := [region.cycles for region in report.regions if region.cycles is not None]:
        found[CYCLES, "cycles"] = sum(cycles)
    return found | {(pool, "bytes"): used for pool, used in report.memory.items()}


def basis(name: str) -> str:
    """What kind of figure a cost is."""
    bases = {TIME: "measured", CYCLES: "the compiler's estimate", ESTIMATED_TIME: "by the compiler"}
    return bases.get(name, "the compiler's figure")


def spell(value: float | None, unit: Unit, exactly: bool = False) -> str:
    if value is None:
        return "not counted"
    if unit == "microseconds":
        return f"{value:,.3f} us" if exactly else duration(value)
    whole = round(value)
    if unit == "bytes":
        return f"{whole:,} B" if exactly else size(whole)
    return (f"{whole:,}" if exactly else quantity(whole)) + " ticks" * (unit == "ticks")


def spell_change(old: float | None, new: float | None, unit: Unit) -> str:
    """`221.0k -> 698.0k (+216%)`, or one figure if they are equal."""
    if old == new:
        return spell(new, unit)
    exactly = spell(old, unit) == spell(new, unit)
    text = f"{spell(old, unit, exactly)} -> {spell(new, unit, exactly)}"
    if not old or new is None:
        return text
    share = 100 * (new - old) / old
    return f"{text} ({share:+,.0f}%)" if abs(share) >= 10 and not -100 < share < -99 else f"{text} ({share:+.3g}%)"


def compare_costs(found: Correspondence) -> list[Cost]:
    """The figure that best says whether the model got faster comes first, and has the operators behind its change."""
    old, new = found.old, found.new
    before, after = (costs_of(report) for report in _alike(found))
    if bool(old.estimate) != bool(new.estimate):  # a sum over regions leaves out some of a compiler's own total
        (after if old.estimate else before).pop((CYCLES, "cycles"), None)
    estimate = ESTIMATED_TIME if other_clock(old, new) else CYCLES
    costs = []
    for name, unit in after | before:
        unused = 0 if unit == "bytes" and old.memory and new.memory else None
        cost = Cost(name, unit, before.get((name, unit), unused), after.get((name, unit), unused))
        parts: Iterable[Contribution] = ()
        if unit == "bytes" and None not in (cost.old, cost.new):
            parts = at_peaks(name, found)
            cost = replace(cost, peak=peak_change(name, found) if cost.old != cost.new else None)
        elif name in (TIME, estimate):
            parts = _contributions(found, cost, unchanged=False)
            parts = with_conversions_pooled(found, parts) if found.conversions else parts
        ranked = sorted((part for part in parts if part.growth), key=lambda p: (not p.is_compared, -abs(p.growth)))
        costs.append(replace(cost, operators=tuple(ranked), caveat=_caveat(found, name)))
    order = {TIME: 0, estimate: 1}
    return sorted(costs, key=lambda cost: (cost.unit == "bytes", None in (cost.old, cost.new), order.get(cost.name, 2)))


def _caveat(found: Correspondence, name: str) -> str | None:
    if name == CYCLES and other_clock(found.old, found.new):
        return "at different clocks"
    if name == CYCLES and has_unknown_clocks(found.old, found.new):
        return "at clocks that may differ"
    return "not counting the host" if name in (CYCLES, ESTIMATED_TIME) and crossings(found) else None


def all_contributions(found: Correspondence, cost: Cost) -> list[Contribution]:
    """Changed or not, and with a last one for whatever they leave of the totals."""
    parts = list(_contributions(found, cost, unchanged=True))
    if cost.old is None or cost.new is None:
        return parts
    old, new = cost.old - sum(part.old or 0 for part in parts), cost.new - sum(part.new or 0 for part in parts)
    is_rounding = abs(old) + abs(new) <= _ROUNDING * len(parts)
    return parts if is_rounding else [*parts, Contribution("", round(old, 3), round(new, 3), (), ())]


def _contributions(found: Correspondence, cost: Cost, unchanged: bool) -> Iterator[Contribution]:
    """The parts of a time or of the cycles. Those with equal figures may be left out, unless `unchanged`."""
    if cost.name == TIME:
        old, new = _alike(found)
        return by_kernel(dataclasses.replace(found, old=old, new=new)) if None not in (cost.old, cost.new) else iter(())
    first, second = (clock(report) if cost.name == ESTIMATED_TIME else None for report in (found.old, found.new))
    return by_operator(found, (1 / (first or 1), 1 / (second or 1)), unchanged)


def _alike(found: Correspondence) -> tuple[Report, Report]:
    """Both reports, without the total of a profile if only one states it."""
    if (found.old.inference_time is None) == (found.new.inference_time is None):
        return found.old, found.new
    return _kernels_alone(found.old), _kernels_alone(found.new)


def crossings(found: Correspondence) -> int:
    """How many operators came to the host or left it, so that the compiler's estimates are not of the same work."""
    if not any(each.status == "host" for report in (found.old, found.new) for each in report.operators):
        return 0
    sides = map(found.operators, found.pairs)
    return sum(bool(old and old.status == "host") != bool(new and new.status == "host") for old, new in sides)


def comparable(costs: list[Cost], flag: str, kind: str) -> list[Cost]:
    """The costs of `speed` or `memory` that both builds have. Raises OpmapError if there is none."""
    chosen = [cost for cost in costs if (cost.unit == "bytes") == (kind == "memory")]
    if all(None in (cost.old, cost.new) for cost in chosen):
        old_has, new_has = any(cost.old is not None for cost in chosen), any(cost.new is not None for cost in chosen)
        who = "OLD has no" if new_has else "NEW has no" if old_has else "neither build has a"
        who = "the builds have no common" if old_has and new_has else who
        raise OpmapError(f"{flag}: {who} figure for {kind}; {HOW_TO_GET[kind]}")
    return [cost for cost in chosen if None not in (cost.old, cost.new)]


def growth_beyond(cost: Cost, most: float) -> Iterator[tuple[str, tuple[int, ...]]]:
    """A sentence and the new report's operators behind it, if a cost grew by more than `most` per cent."""
    if cost.old is not None and cost.new is not None and 100 * (cost.new - cost.old) > most * cost.old:
        operators = tuple(index for part in cost.operators if part.growth > 0 for index in part.after)
        yield f"{cost.name} grew by more than {most:g}%: {spell_change(cost.old, cost.new, cost.unit)}", operators


def _kernels_alone(report: Report) -> Report:
    kernels = [timing for timing in report.timings if timing.target != UNATTRIBUTED]
    return replace(report, timings=kernels, inference_time=None)
