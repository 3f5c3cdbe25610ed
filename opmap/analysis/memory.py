"""From a compiler's memory plan to each pool's use over the run, and what fills it at its peak."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, groupby

from opmap.graph import Graph, Node
from opmap.graph.analyses import producer
from opmap.mapping import Arena, Mapping
from opmap.reports.model import Allocation, MemoryPart, MemoryStep, PartKind, Report


def add_allocations(report: Report, mapping: Mapping, tensors: dict[Node, int]) -> None:
    """`tensors` has the index of each source value. A plan that does not fit in its pool's total is left out."""
    operators = {node: index for index, node in enumerate(mapping.source.operators)} if mapping.record.arenas else {}
    for pool, arena in mapping.record.arenas.items():
        if not (arena.buffers and arena.schedule):
            continue
        extent = max(buffer.address + buffer.size for buffer in arena.buffers)
        total = report.memory.get(pool, extent)
        steps, time = _steps(arena, operators)
        peak = max(range(len(steps)), key=lambda index: steps[index].bytes)
        if not steps[peak].bytes <= extent <= total - arena.weights - arena.host:
            report.warnings.append(f"The compiler's allocation of {pool} does not fit its total, and is left out.")
            continue
        rest: dict[PartKind, int] = {
            "gaps": extent - steps[peak].bytes,
            "weights": arena.weights,
            "host arena": arena.host,
            "unattributed": total - arena.weights - arena.host - extent,
        }
        parts = [*_alive(arena, time, mapping.source, tensors, operators)]
        parts += [MemoryPart(*item) for item in rest.items() if item[1]]
        report.allocations[pool] = Allocation(steps, peak, parts)
    if "sram" in report.allocations:
        _set_operators_sram(report)


def _steps(arena: Arena, operators: dict[Node, int]) -> tuple[list[MemoryStep], int]:
    """The most in use during each step of the schedule, and the first time at which the most of all is."""
    changes = Counter[int](dict.fromkeys(arena.schedule, 0))
    for buffer in arena.buffers:
        changes[buffer.first] += buffer.size
        changes[buffer.last + 1] -= buffer.size
    starts, times = sorted(arena.schedule), sorted(changes)
    used = dict(zip(times, accumulate(changes[time] for time in times), strict=True))
    steps = [MemoryStep(0, tuple(sorted({operators[node] for node in arena.schedule[time]}))) for time in starts]
    for time, size in used.items():
        step = steps[max(bisect_right(starts, time) - 1, 0)]
        step.bytes = max(step.bytes, size)
    # An operator may take thousands of steps.
    runs = groupby(steps, key=lambda step: step.indices)
    steps = [MemoryStep(max(step.bytes for step in run), indices) for indices, run in runs]
    return steps, max(used, key=used.__getitem__)


def _alive(
    arena: Arena, time: int, source: Graph, tensors: dict[Node, int], operators: dict[Node, int]
) -> Iterator[MemoryPart]:
    """The buffers in use at a time, the largest first. An operator's buffers of one kind are added together."""
    runs = [(node, start) for start in sorted(arena.schedule) for node in arena.schedule[start]]
    started, ended = dict(reversed(runs)), dict(runs)
    now = max((start for start in arena.schedule if start <= time), default=0)

    def rank(value: Node) -> tuple[bool, bool, int]:
        """Of the values that share a buffer, it holds the latest that has been written and is still needed."""
        written, users = started.get(producer(value), -1), source.users(value)
        return written <= time, not users or any(ended.get(user, now) >= now for user in users), written

    sizes = Counter[tuple[PartKind, int | None, int | None]]()
    for buffer in arena.buffers:
        if buffer.first <= time <= buffer.last:
            value = max(buffer.values, key=rank, default=None)
            owner = producer(value) if value else buffer.owner
            sizes[buffer.kind, tensors[value] if value else None, operators.get(owner) if owner else None] += (
                buffer.size
            )
    for (kind, tensor, operator), size in sizes.most_common():
        yield MemoryPart(kind, size, tensor, operator)


def _set_operators_sram(report: Report) -> None:
    """The plan replaces a compiler's figure by layer, which leaves out the host's operators and prefetched weights."""
    for step in sorted(report.allocations["sram"].steps, key=lambda step: step.bytes):
        for index in step.indices:
            report.operators[index].sram = step.bytes or None
