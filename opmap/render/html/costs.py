"""What one inference costs, in pieces that add up: a profile's measured time, or else the compiler's cycles."""

from typing import Literal

from msgspec import Struct

from opmap.render.html.page import Targets
from opmap.reports.model import Report
from opmap.reports.roles import Role
from opmap.reports.times import working_members
from opmap.wording import cite, count


class KernelCost(Struct, gc=False):
    """The smallest piece whose cost is known: a kernel, a region or an operator. It is never divided further."""

    name: str
    target: int
    amount: float
    members: list[int]  # without constants and conversions; none if no source operator explains it


class Costs(Struct):
    unit: Literal["microseconds", "ticks", "cycles"]
    basis: str
    kernels: list[KernelCost]


def costs(report: Report, roles: list[Role], targets: Targets) -> Costs | None:
    if any(timing.duration for timing in report.timings):
        return Costs(
            "ticks" if report.timings[0].microseconds is None else "microseconds",
            f"measured over {count(report.runs, 'run')}" if report.runs else "measured",
            [
                KernelCost(t.name, targets.number[t.target], t.duration, working_members(t, roles))
                for t in report.timings
            ],
        )
    kernels = _cycles(report, targets)
    return Costs("cycles", "the compiler's estimate, without the host", kernels) if kernels else None


def _cycles(report: Report, targets: Targets) -> list[KernelCost]:
    """By operator; by region where none of its operators has a figure; and whatever is left of the total."""
    kernels = []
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
    whole = report.estimate.cycles if report.estimate else sum(each.cycles or 0 for each in report.regions)
    if kernels and (rest := whole - sum(kernel.amount for kernel in kernels)) > 0:
        kernels.append(KernelCost("The rest of the total", kernels[0].target, rest, []))
    return kernels
