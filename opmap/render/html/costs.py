"""What one inference costs, in pieces that add up: a profile's measured time, or else the compiler's cycles."""

from typing import Literal

from msgspec import Struct

from opmap.render.html.page import Targets
from opmap.render.view import Shown
from opmap.reports.measures import total_cycles
from opmap.reports.times import working_members
from opmap.wording import cite, count


class KernelCost(Struct, array_like=True, gc=False):
    """The smallest piece whose cost is known: a kernel, a region or an operator. It is never divided further."""

    name: str
    target: int
    amount: float
    members: list[int]  # without constants and conversions; none if no source operator explains it
    words: str = ""  # its amount and share


class Costs(Struct):
    unit: Literal["microseconds", "ticks", "cycles"]
    basis: str
    whole: float  # what the shares are of
    kernels: list[KernelCost]


def costs(shown: Shown, targets: Targets) -> Costs | None:
    report, measure = shown.report, shown.measures[0]
    if report.timings:
        kernels = [
            KernelCost(t.name, targets.number[t.target], t.duration, working_members(t, shown.roles))
            for t in report.timings
        ]
        found = Costs(
            "ticks" if report.timings[0].microseconds is None else "microseconds",
            f"measured over {count(report.runs, 'run')}" if report.runs else "measured",
            shown.times.whole,
            kernels,
        )
    else:
        kernels = _cycles(shown, targets)
        found = Costs("cycles", "the compiler's estimate, without the host", sum(k.amount for k in kernels), kernels)
        # If only regions have cycles, the first measure is MACs, which are worded alike.
        measure = measure._replace(whole=found.whole)
    for kernel in kernels:
        kernel.words = measure.words(kernel.amount) or "0"
    return found if any(kernel.amount for kernel in kernels) else None


def _cycles(shown: Shown, targets: Targets) -> list[KernelCost]:
    """By operator; by region where none of its operators has a figure; and whatever is left of the total."""
    report, kernels = shown.report, []
    members: dict[str | None, list[int]] = {}
    for index, operator in enumerate(report.operators):
        for region in {placement.region for placement in operator.placements}:
            members.setdefault(region, []).append(index)
        if operator.cycles:
            # Of an operator that is split, the cycles are those of its offloaded part.
            places = sorted(operator.placements, key=report.is_host)
            target = places[0].target if places else operator.status
            kernels.append(
                KernelCost(f"{cite(operator.id)} {operator.op}", targets.number[target], operator.cycles, [index])
            )
    for each in report.regions:
        held = members.get(each.name, [])
        if each.cycles and not any(report.operators[index].cycles for index in held):
            kernels.append(KernelCost(each.name, targets.number[each.target], each.cycles, held))
    if kernels and (rest := total_cycles(report) - sum(kernel.amount for kernel in kernels)) > 0:
        kernels.append(KernelCost("The rest of the total", kernels[0].target, rest, []))
    return kernels
