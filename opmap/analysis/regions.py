"""Offloading that does not pay: tiny regions, operators spread over many, and slow operators."""

from collections import defaultdict
from typing import NamedTuple

from opmap.analysis.boundaries import Boundaries
from opmap.analysis.flow import Flow
from opmap.graph.vocabulary import product
from opmap.reports.model import Region

_MOST_TINY_WORK = 1_000_000
_MOST_TINY_SHARE = 0.2  # of the cycles, or of the measured time
_LEAST_SLOW_CYCLES = 100_000


class TinyRegion(NamedTuple):
    region: Region
    members: list[int]
    work: int  # operations
    moved: int  # bytes


def find_tiny_regions(flow: Flow, boundaries: Boundaries) -> list[TinyRegion]:
    """Regions that do less than one operation for each byte that they exchange with the rest of the model."""
    report, found = flow.report, []
    costly = _costly(flow)
    for region in report.regions if len(report.regions) > 1 or flow.behind else ():
        if region.macs is None or region.bytes_in is None or region.bytes_out is None or region.name in costly:
            continue
        moved, members = region.bytes_in + region.bytes_out, boundaries.members[region.name]
        if region.macs >= moved:
            continue
        # The model's inputs may be weights, and must be read wherever the operators run.
        inputs = flow.size(t for t, _ in boundaries.entering[region.name] if report.tensors[t].kind == "input") or 0
        work = sum(report.operators[index].macs or _elements(flow, index) for index in members)
        if work < min(moved - inputs, _MOST_TINY_WORK):
            found.append(TinyRegion(region, members, work, moved))
    return found


def _costly(flow: Flow) -> set[str | None]:
    """The regions that the compiler's estimate or a profile shows to do much of the work."""
    report, times = flow.report, defaultdict[str | None, float](float)
    for timing in report.timings:
        placements = filter(None, map(flow.placements.__getitem__, timing.indices))
        times[next((placement.region for placement in placements), None)] += timing.duration
    cycles: dict[str | None, float] = {region.name: region.cycles or 0 for region in report.regions}
    limits = [(costs, _MOST_TINY_SHARE * sum(costs.values())) for costs in (times, cycles)]
    return {name for costs, limit in limits for name, cost in costs.items() if cost > limit}


def _elements(flow: Flow, index: int) -> int:
    tensors = (*flow.reads[index], *flow.report.operators[index].outputs)
    return max(product(flow.report.tensors[tensor].shape) or 0 for tensor in tensors)


def find_split_operators(flow: Flow) -> dict[int, set[str]]:
    """Operators that run in three places or more, each with its regions.

    A light one counts only with a part on the host: compilers run each part of a concatenation beside its producer.
    They also copy a conversion or a padding for each user.
    """
    found = {}
    for index, operator in enumerate(flow.report.operators):
        if len(operator.placements) > 2 and flow.reads[index] and not flow.role(index):
            regions = {placement.region for placement in operator.placements if placement.region}
            on_host = any(map(flow.report.is_host, operator.placements))
            if len(regions) + on_host > 2 and (on_host or flow.is_heavy(index)):
                found[index] = regions
    return found


def find_slow_operator(flow: Flow) -> tuple[int, int, int] | None:
    """An operator without MACs that takes most of the cycles: its index, its cycles, and those of the model."""
    operators = flow.report.operators
    cycles = {index: each.cycles for index, each in enumerate(operators) if each.cycles and each.status == "offloaded"}
    whole = max(sum(cycles.values()), flow.report.estimate.cycles if flow.report.estimate else 0)
    for index, own in cycles.items():
        if operators[index].macs == 0 and own >= _LEAST_SLOW_CYCLES and 2 * own > whole:
            return index, own, whole
    return None
