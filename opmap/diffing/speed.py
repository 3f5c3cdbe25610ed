"""Whether a build is slower. A compiler's estimate leaves out the host, so the host's work is weighed beside it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from msgspec.structs import replace

from opmap.diffing.builds import other_clock
from opmap.diffing.contributions import is_all_on_host
from opmap.diffing.correspondence import Correspondence
from opmap.diffing.costs import CYCLES, ESTIMATED_TIME, TIME, comparable, growth_beyond
from opmap.diffing.model import Cost, Pair
from opmap.graph.vocabulary import product, total
from opmap.reports.model import Operator, Report
from opmap.reports.naming import has_functions, name_operators
from opmap.wording import quantity

# The host's speed is unknown. It is assumed to take this many of the accelerator's cycles for one operation, from
# vectorised integer code to plain floating-point code, and a fixed number more to start an operator.
FAST_HOST, SLOW_HOST = 1, 20
_CYCLES_TO_START = 1000
_WINDOW = ("filter_width", "filter_height", "pool_size", "kernel_shape", "kernel_size")  # attributes of a pool
_MOST_NAMED = 4

Breach = tuple[str, tuple[int, ...]]  # a sentence, and its operators in the new report


class HostWork(NamedTuple):
    """The operators that the compiler's estimate leaves out, by index, with their operations. None is unknown."""

    report: Report
    operations: dict[int, int | None]

    @property
    def known(self) -> int:
        return sum(filter(None, self.operations.values()))

    @property
    def unknown(self) -> list[int]:
        return [index for index, operations in self.operations.items() if operations is None]

    def cycles(self, per_operation: int) -> int:
        return per_operation * self.known + _CYCLES_TO_START * len(self.operations)

    def name(self, indices: Sequence[int]) -> str:
        operators = [self.report.operators[index] for index in indices]
        kinds = ", ".join(list({operator.op: None for operator in operators})[:_MOST_NAMED])
        return f"{kinds} {name_operators(operators, _MOST_NAMED, has_functions(self.report))}"


def host_work(report: Report) -> HostWork:
    """Unknown operators count as the host's, and so do those of a second target that has no cycles."""
    estimated = {region.target for region in report.regions if region.cycles is not None}
    operations = {
        index: _operations(report, operator)
        for index, operator in enumerate(report.operators)
        if operator.status != "removed"
        if operator.status != "offloaded" or (estimated and report.target_of(operator) not in estimated)
    }
    return HostWork(report, operations)


def unestimated_work(report: Report) -> HostWork:
    """The offloaded operators that a partial estimate leaves out. Each operation is assumed to take a cycle."""
    operators = report.operators if report.estimate and report.estimate.is_partial else []
    estimated = {placement.group for each in operators if each.cycles for placement in each.placements} - {None}
    operations = {
        index: _operations(report, operator)
        for index, operator in enumerate(operators)
        if operator.status == "offloaded" and not operator.cycles
        if estimated.isdisjoint(placement.group for placement in operator.placements)
    }
    return HostWork(report, operations)


def _operations(report: Report, operator: Operator) -> int | None:
    """The largest of an operator's MACs, the elements that it reads, and those that it writes times its window."""
    inputs, outputs = ([report.tensors[at] for at in side] for side in (operator.inputs, operator.outputs))
    read = total([product(tensor.shape) for tensor in inputs if tensor.kind != "constant"])
    written = total([product(tensor.shape) for tensor in outputs])
    if operator.macs is None or read is None or written is None:
        return operator.macs or None
    window = prod(int(size) for name in _WINDOW for size in re.findall(r"\b\d{1,6}", operator.attrs.get(name, "")))
    return max(operator.macs, operator.calls * max(read, written * window))


def slowdowns(found: Correspondence, costs: list[Cost], most: float) -> Iterator[Breach]:
    """Each way in which NEW is over `most` per cent slower: by measured time, or else by estimates and host work."""
    old, new = found.old, found.new
    idle = {side: 0 for side, report in (("old", old), ("new", new)) if is_all_on_host(report)}
    costs = [replace(cost, **idle) if cost.name == CYCLES and None in (cost.old, cost.new) else cost for cost in costs]
    pairs = [(found.owners.get(pair, pair)[0], pair[1]) for pair in found.pairs]  # a new part with its old operator
    figures = {cost.name: cost for cost in comparable(costs, "--max-slowdown", "speed")}
    if TIME in figures:
        yield from growth_beyond(figures[TIME], most)
        return
    before, after = host_work(old), host_work(new)
    cycles = figures[CYCLES]
    cost = figures.get(ESTIMATED_TIME, cycles)
    was, now = cost.old or 0, cost.new or 0
    one_cycle = was / cycles.old if cycles.old else 1  # in the unit of `cost`
    if 100 * (now - one_cycle * _cycles_saved(before, after, pairs) - was) > most * was:
        for figure in figures.values():
            yield from growth_beyond(figure, most) if figure is cost or not other_clock(old, new) else ()
    host_was, host_now = (one_cycle * side.cycles(SLOW_HOST) for side in (before, after))
    growth, allowed = now + host_now - was - host_was, most * (was + host_was)
    if host_now > host_was and 100 * growth > allowed:
        yield _grown("the host's work", before, after, pairs)
    earlier, later = unestimated_work(old), unestimated_work(new)
    if later.known > earlier.known and 100 * (growth + one_cycle * (later.known - earlier.known)) > allowed:
        yield _grown("the offloaded work without an estimate", earlier, later, pairs)
    for place, first, second in (("host", before, after), ("accelerator", earlier, later)):
        if unweighed := _new_unknown_work(first, second):
            cause = f"the {place} has new work of unknown size, so only --profile can show its time"
            yield f"{cause}: {second.name(unweighed)}", (*unweighed,)


def _grown(title: str, before: HostWork, after: HostWork, pairs: Sequence[Pair]) -> Breach:
    partners = {second: first for first, second in pairs if first is not None}
    grown = [
        index
        for index, operations in after.operations.items()
        if (operations or 0) > (before.operations.get(partners.get(index, -1)) or -1)
    ]
    change = f"{quantity(before.known)} -> {quantity(after.known)} operations"
    return f"{title}, which cycles leave out, grew: {change}, in {after.name(grown)}", tuple(grown)


def _cycles_saved(before: HostWork, after: HostWork, pairs: Sequence[Pair]) -> int:
    """The least that the host saves. It took no less for an operator than the accelerator that took it over does."""
    taken_over = sum(
        after.report.operators[second].cycles or 0
        for first, second in pairs
        if first in before.operations and second is not None and second not in after.operations
    )
    return max(taken_over, before.cycles(FAST_HOST) - after.cycles(FAST_HOST))


def _new_unknown_work(before: HostWork, after: HostWork) -> list[int]:
    """The host's operators of unknown cost, except those that it already ran on the same shapes."""

    def signature(report: Report, index: int) -> object:
        operator = report.operators[index]
        return operator.op, *[report.tensors[at].shape for at in operator.inputs + operator.outputs]

    added = Counter(signature(after.report, index) for index in after.unknown)
    added -= Counter(signature(before.report, index) for index in before.operations)
    return [index for index in after.unknown if signature(after.report, index) in added]
