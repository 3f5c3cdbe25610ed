"""Both builds' time or cycles, in groups of operators that can be compared.

A kernel's cost is never divided. So kernels that share an operator are compared as one, and so are an operator and the
one that it was fused into, and all the parts of a rewritten operator.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import networkx as nx

from opmap.diffing.correspondence import Correspondence
from opmap.diffing.model import Contribution, Pair
from opmap.graph.analyses import grouped
from opmap.reports.labels import region_labels
from opmap.reports.model import UNATTRIBUTED, Operator, Report, Timing
from opmap.reports.naming import has_functions, name_operator, name_operators
from opmap.reports.operator_names import base_name
from opmap.reports.roles import roles
from opmap.reports.times import working_members
from opmap.wording import shorten

CONVERSIONS = "conversions"

_VIEWS = {"expanddims", "flatten", "reshape", "squeeze"}  # without cycles, these are free and not fused
# These are fused into their readers; other operators go into their producers.
_PROLOGUES = {"pad", "padv2", "slice", "spacetobatchnd", "split", "splitv", "stridedslice", "unpack"}
_LONGEST_FUSION = 8
_MOST_NAMED = 2


class _Kernel(NamedTuple):
    side: int  # 0 in the old build
    timing: Timing
    members: list[int]


def _groups(found: Correspondence, links: Iterable[Iterable[Pair]]) -> Iterator[list[Pair]]:
    """Every pair once, with those that it is linked to or part of."""
    joined: nx.utils.UnionFind[Pair] = nx.utils.UnionFind()
    for linked in (*links, *found.owners.items()):
        joined.union(*linked)
    leaders = {pair: joined[pair] for pair in list(joined)}
    groups = grouped((pair for pair in found.pairs if pair in leaders), leaders.__getitem__) if leaders else {}
    for pair in found.pairs:
        if pair not in leaders:
            yield [pair]
        elif group := groups.pop(leaders[pair], None):
            yield group


def _indices(group: list[Pair], side: int) -> tuple[int, ...]:
    if len(group) == 1:
        return () if (index := group[0][side]) is None else (index,)
    return tuple(sorted([index for pair in group if (index := pair[side]) is not None]))


def by_operator(found: Correspondence, scales: tuple[float, float], unchanged: bool) -> Iterator[Contribution]:
    """The compiler's cycles, each build's multiplied by its scale. Equal figures are left out unless `unchanged`."""
    reports = found.old, found.new
    if not all(any(each.cycles for each in report.operators) or is_all_on_host(report) for report in reports):
        return
    fusions = [_Fusions(report) for report in reports]
    qualified = any(map(has_functions, reports))
    for group in _groups(found, _fused_in_one(found, fusions)):
        before, after = _indices(group, 0), _indices(group, 1)
        # An operator that one build fuses and the other leaves on the host does not hide its absorber's figures.
        hosted = [fusions[0].on_host_beside_cycles(before), fusions[1].on_host_beside_cycles(after)]
        hosted = hosted if found.owners.keys().isdisjoint(group) else [[], []]
        first = fusions[0].cycles([at for at in before if at not in hosted[0]], scales[0])
        second = fusions[1].cycles([at for at in after if at not in hosted[1]], scales[1])
        if (first or second) and (unchanged or first != second):
            members = [found.new.operators[at] for at in after] or [found.old.operators[at] for at in before]
            name = _title(members, qualified) + (" (deleted)" if not after else " (added)" if not before else "")
            for role, report, indices in zip(("OLD", "NEW"), reports, hosted, strict=True):
                if indices:
                    name += f" ({role} leaves out {name_operators([report.operators[at] for at in indices], 2, False)}"
                    name += ", on the host)"
            yield Contribution(name, first, second, before, after)


def is_all_on_host(report: Report) -> bool:
    return all(operator.status in ("host", "removed") for operator in report.operators)


def _title(members: list[Operator], qualified: bool) -> str:
    """`CONV_2D %3 with TANH %4`."""
    if len(members) == 1:
        return name_operator(members[0], qualified)
    first, *others = sorted(members, key=lambda each: (-(each.macs or 0), -(each.cycles or 0)))
    named = [name_operator(each, False) for each in others] if len(others) <= _MOST_NAMED else [f"{len(others):,} more"]
    return name_operator(first, qualified) + f" with {' and '.join(named)}"


def _fused_in_one(found: Correspondence, fusions: list["_Fusions"]) -> Iterator[list[Pair]]:
    """Each operator that the builds do not fuse alike, with those that absorb it in either."""
    for pair in found.pairs:
        if (first := pair[0]) is not None and (second := pair[1]) is not None:
            ours = {found.pair_of[0][index] for index in fusions[0].absorbers(first)}
            theirs = {found.pair_of[1][index] for index in fusions[1].absorbers(second)}
            is_counted = found.old.operators[first].cycles or found.new.operators[second].cycles
            if ours != theirs and (is_counted or fusions[0].is_named(first) or fusions[1].is_named(second)):
                yield [pair, *ours, *theirs]


class _Fusions:
    """Where one build counts the cycles of the operators that have none of their own."""

    def __init__(self, report: Report) -> None:
        self._operators, self._tensors = report.operators, report.tensors

    @cached_property
    def _by_id(self) -> dict[tuple[str, str], int]:
        return {(each.function, each.id): index for index, each in enumerate(self._operators) if each.cycles}

    @cached_property
    def _readers(self) -> dict[int, list[tuple[int, int]]]:
        reads = [(at, index) for index, each in enumerate(self._operators) for at in set(each.inputs)]
        return grouped(reads, lambda read: read[0])

    def is_named(self, index: int) -> bool:
        """Whether the report itself says what an operator was fused into."""
        return bool(self._operators[index].folded_into)

    def absorbers(self, index: int) -> list[int]:
        """The operator that the report names, or else every neighbour with cycles that can be the one."""
        operator = self._operators[index]
        if operator.cycles:
            return []
        if operator.folded_into:
            named = self._by_id.get((operator.function, operator.folded_into))
            return [] if named is None else [named]
        if operator.status != "offloaded" or operator.macs or base_name(operator.op) in _VIEWS:
            return []
        return self._nearest(index, forwards=base_name(operator.op) in _PROLOGUES)

    def _nearest(self, index: int, forwards: bool) -> list[int]:
        """A result that several operators read is written to memory, so that none of them joins its producer."""
        found, pending = set(), {index}
        for _ in range(_LONGEST_FUSION):
            operators = [self._operators[each] for each in pending]
            if forwards:
                near = {reader for each in operators for at in each.outputs for _, reader in self._readers.get(at, ())}
            else:
                private = [at for each in operators for at in each.inputs if len(self._readers[at]) == 1]
                near = {producer for at in private for producer in self._tensors[at].producers}
            near = {each for each in near if self._operators[each].status == "offloaded"}
            pending = {each for each in near if not self._operators[each].cycles}
            found |= near - pending
        return sorted(found)

    def on_host_beside_cycles(self, indices: tuple[int, ...]) -> list[int]:
        """Those of a group that run on the host, if others have cycles."""
        if len(indices) == 1 or not any(self._operators[index].cycles for index in indices):
            return []
        return [at for at in indices if self._operators[at].status == "host" and not self._operators[at].cycles]

    def cycles(self, indices: list[int], scale: float) -> float | None:
        """None if the compiler's estimate leaves one of the operators out."""
        total = 0
        for index in indices:
            operator = self._operators[index]
            if operator.cycles:
                total += operator.cycles
            elif operator.status in ("host", "unknown") or (
                operator.status == "offloaded" and operator.macs and not operator.folded_into
            ):
                return None
        return total if scale == 1 else round(total * scale, 3)


def by_kernel(found: Correspondence) -> Iterator[Contribution]:
    """The measured times. That of operators which run but are in no kernel of a profile is None."""
    reports = found.old, found.new
    starting: dict[Pair | str, list[_Kernel]] = {}  # by their first member, or by a title if they have none
    links = []
    for side, report in enumerate(reports):
        kinds, pair_of = roles(report), found.pair_of[side]
        for timing in report.timings:
            members = working_members(timing, kinds)
            members = [index for index in members if pair_of[index] not in found.conversions] or members
            links += [[pair_of[index] for index in members]] if members[1:] else []
            key = pair_of[members[0]] if members else _rest_title(timing)
            starting.setdefault(key, []).append(_Kernel(side, timing, members))
    timed = [{index for timing in report.timings for index in timing.indices} for report in reports]
    links += _folded_in_one(found, timed)
    labels, qualified = region_labels(found.old) | region_labels(found.new), any(map(has_functions, reports))

    def time(kernels: list[_Kernel], side: int, indices: tuple[int, ...]) -> float | None:
        runs = any(reports[side].operators[index].status != "removed" for index in indices)
        if runs and timed[side].isdisjoint(indices):
            return None
        return round(sum(kernel.timing.duration for kernel in kernels if kernel.side == side), 3)

    def importance(kernel: _Kernel) -> tuple[int, ...]:
        operators = reports[kernel.side].operators
        return any(operators[index].macs != 0 for index in kernel.members), len(kernel.members), kernel.side

    for group in _groups(found, links):
        if kernels := [kernel for pair in group for kernel in starting.get(pair, ())]:
            before, after = _indices(group, 0), _indices(group, 1)
            side, timing, members = max(kernels, key=importance)
            operators = [found.new.operators[at] for at in after] or [found.old.operators[at] for at in before]
            name = _kernel_title(reports[side], timing, members, labels)
            name += f" {name_operators(operators, 2, qualified)}" + " (in OLD)" * (not after)
            yield Contribution(name, time(kernels, 0, before), time(kernels, 1, after), before, after)
    for title, kernels in starting.items():
        if isinstance(title, str):
            yield Contribution(title, time(kernels, 0, ()), time(kernels, 1, ()), (), ())


def _folded_in_one(found: Correspondence, timed: list[set[int]]) -> Iterator[list[Pair]]:
    """Each operator that only one build times, with the one that the other build's report says it was folded into."""
    for side, report in enumerate((found.old, found.new)):
        if any(operator.folded_into for operator in report.operators):
            own = {pair: report.operators[at] for pair in found.pairs if (at := pair[side]) is not None}
            by_id = {(operator.function, operator.id): pair for pair, operator in own.items()}
            for pair, operator in own.items():
                absorber = by_id.get((operator.function, operator.folded_into or ""))
                if absorber and pair[side] not in timed[side] and pair[1 - side] in timed[1 - side]:
                    yield [pair, absorber]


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


def with_conversions_pooled(found: Correspondence, parts: Iterable[Contribution]) -> Iterator[Contribution]:
    """The conversions that came or went with a change of quantisation, as one part."""
    pooled = []
    for part in parts:
        if part.is_compared and _converts(found, part):
            pooled.append(part)
        else:
            yield part
    if pooled:
        old, new = (
            round(sum(figure or 0 for figure in side), 3)
            for side in zip(*[(p.old, p.new) for p in pooled], strict=True)
        )
        before, after = tuple(at for p in pooled for at in p.before), tuple(at for p in pooled for at in p.after)
        yield Contribution(CONVERSIONS, old, new, before, after)


def _converts(found: Correspondence, part: Contribution) -> bool:
    pairs: list[Pair] = [*((at, None) for at in part.before), *((None, at) for at in part.after)]
    return bool(pairs) and all(pair in found.conversions for pair in pairs)
