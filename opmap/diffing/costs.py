"""The change in time, cycles and memory, the operators behind it, and the limits that a gate sets on it."""

from collections.abc import Iterator, Sequence
from functools import partial

import networkx as nx
from msgspec.structs import replace

from opmap.diffing.model import Contribution, Cost, Pair, Unit
from opmap.diffing.peaks import at_peaks, peak_change
from opmap.errors import OpmapError
from opmap.reports.labels import region_labels
from opmap.reports.model import UNATTRIBUTED, Operator, Report, Timing
from opmap.reports.naming import has_functions, name_operator, name_operators
from opmap.reports.roles import roles
from opmap.reports.times import total_time, working_members
from opmap.wording import duration, quantity, shorten, size

TIME, CYCLES, ESTIMATED_TIME = "time", "cycles", "estimated time"
HOW_TO_GET = {
    "speed": "measured time comes from a profile (--profile), and cycles from a compiler that estimates them",
    "memory": "a report has the compiler's own, from `opmap compile`, `opmap run` or --log",
}


def costs_of(report: Report) -> dict[tuple[str, Unit], float]:
    """The figures that a report has for one inference, by name and unit."""
    found: dict[tuple[str, Unit], float] = {}
    if report.timings:
        unit: Unit = "ticks" if report.timings[0].microseconds is None else "microseconds"
        found[TIME, unit] = _rounded(total_time(report))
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
        return "unknown"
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


def compare_costs(old: Report, new: Report, pairs: Sequence[Pair]) -> list[Cost]:
    if (old.inference_time is None) != (new.inference_time is None):  # compare like with like
        old, new = _kernels_alone(old), _kernels_alone(new)
    before, after = costs_of(old), costs_of(new)
    if bool(old.estimate) != bool(new.estimate):  # a sum over regions leaves out some of a compiler's own total
        (after if old.estimate else before).pop((CYCLES, "cycles"), None)
    for report, figures, others in ((old, before, after), (new, after, before)):
        if (CYCLES, "cycles") in others and all(each.status in ("host", "removed") for each in report.operators):
            figures.setdefault((CYCLES, "cycles"), 0)  # the accelerator has nothing to do
    found = []
    for name, unit in after | before:
        unused = 0 if unit == "bytes" and old.memory and new.memory else None
        first, second = before.get((name, unit), unused), after.get((name, unit), unused)
        explain = partial(at_peaks, name) if unit == "bytes" else {TIME: _by_kernel, CYCLES: _by_operator}.get(name)
        parts = explain(old, new, pairs) if explain and first is not None and second is not None else ()
        ranked = sorted((part for part in parts if part.growth), key=lambda part: -abs(part.growth))
        peak = peak_change(name, old, new, pairs) if unit == "bytes" and first != second else None
        found.append(Cost(name, unit, first, second, tuple(ranked), peak))
    return found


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


def _rounded(time: float) -> float:
    """So that the order of a sum makes no difference."""
    return round(time, 3)


def _by_operator(old: Report, new: Report, pairs: Sequence[Pair]) -> Iterator[Contribution]:
    if not all(any(operator.cycles for operator in report.operators) for report in (old, new)):
        return

    def cost(operator: Operator | None) -> int | None:
        """An offloaded operator without a figure was fused into another."""
        if operator is None:
            return 0
        return operator.cycles or (None if operator.status in ("host", "unknown") else 0)

    qualified = has_functions(old) or has_functions(new)
    for pair in pairs:
        first, second = (
            None if at is None else report.operators[at] for report, at in zip((old, new), pair, strict=True)
        )
        if cost(first) != cost(second) and (operator := second or first):
            name = name_operator(operator, qualified)
            name += " (deleted)" if second is None else " (added)" if first is None else ""
            before, after = (() if at is None else (at,) for at in pair)
            yield Contribution(name, cost(first), cost(second), before, after)


def _by_kernel(old: Report, new: Report, pairs: Sequence[Pair]) -> Iterator[Contribution]:
    """A kernel's time is never divided, so kernels of both builds that share an operator are compared as one."""
    groups: nx.utils.UnionFind[int | Pair | str] = nx.utils.UnionFind()  # kernels by number, operators, and titles
    timed: list[tuple[int, Timing, list[int]]] = []
    for side, report in enumerate((old, new)):
        kinds, pair_of = roles(report), {pair[side]: pair for pair in pairs}
        for timing in report.timings:
            members = working_members(timing, kinds)
            keys: list[Pair | str] = [pair_of[index] for index in members]
            groups.union(len(timed), *(keys or [_rest_title(timing)]))
            timed.append((side, timing, members))
    labels, qualified = region_labels(old) | region_labels(new), has_functions(old) or has_functions(new)
    for group in groups.to_sets():
        kernels = [timed[number] for number in sorted(key for key in group if isinstance(key, int))]
        first, second = (_rounded(sum(t.duration for side, t, _ in kernels if side == each)) for each in (0, 1))
        before, after = (tuple(sorted({i for side, _, at in kernels if side == each for i in at})) for each in (0, 1))
        name = _rest_title(kernels[-1][1])
        if before or after:
            side, timing, members = max(kernels, key=lambda kernel: (len(kernel[2]), kernel[0]))
            operators = [new.operators[at] for at in after] or [old.operators[at] for at in before]
            name = _kernel_title((old, new)[side], timing, members, labels)
            name += f" {name_operators(operators, 2, qualified)}" + " (in OLD)" * (not after)
        yield Contribution(name, first, second, before, after)


def _rest_title(timing: Timing) -> str:
    """Return the title under which a time without source operators is compared."""
    return (
        "time that no kernel explains" if timing.target == UNATTRIBUTED else "kernels that no source operator explains"
    )


def _kernel_title(report: Report, timing: Timing, members: list[int], labels: dict[str, str]) -> str:
    """Name a kernel after its only operator or its composite, or else as the profile does."""
    first = report.operators[members[0]]
    if len(members) == 1:
        return first.op
    composites = {each.composite for index in members for each in report.operators[index].placements}
    return (composites.pop() if len(composites) == 1 else None) or shorten(labels.get(timing.name, timing.name))
