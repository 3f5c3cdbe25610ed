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
_PROLOGUES = {"pad", "padv2", "spacetobatchnd"}  # fused into their reader; other operators go into their producer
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
        first, second = fusions[0].cycles(before, scales[0]), fusions[1].cycles(after, scales[1])
        if (first or second) and (unchanged or first != second):
            members = [found.new.operators[at] for at in after] or [found.old.operators[at] for at in before]
            name = _title(members, qualified) + (" (deleted)" if not after else " (added)" if not before else "")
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


def _fused_in_one(found: Correspondence, fusions: list["_Fusions"]) -> Iterator[tuple[Pair, Pair]]:
    """Each operator that has cycles of its own in only one build, with the one that absorbs it in the other."""
    pair_of: list[dict[int | None, Pair]] = []
    for pair in found.pairs:
        first, second = found.operators(pair)
        if first and second and bool(first.cycles) != bool(second.cycles):
            side = 1 if first.cycles else 0
            if (absorber := fusions[side].absorber(pair[side] or 0)) is not None:
                pair_of = pair_of or [{each[at]: each for each in found.pairs} for at in (0, 1)]
                yield pair, pair_of[side][absorber]


class _Fusions:
    """Where one build counts the cycles of the operators that have none of their own."""

    def __init__(self, report: Report) -> None:
        self._operators, self._tensors = report.operators, report.tensors

    @cached_property
    def _by_id(self) -> dict[tuple[str, str], int]:
        return {(each.function, each.id): index for index, each in enumerate(self._operators) if each.cycles}

    @cached_property
    def _reader(self) -> dict[int, int]:
        return {at: index for index, each in enumerate(self._operators) for at in each.inputs}

    def absorber(self, index: int) -> int | None:
        """The operator that the report names, or else the nearest neighbour that has cycles."""
        operator = self._operators[index]
        if operator.folded_into:
            return self._by_id.get((operator.function, operator.folded_into))
        if operator.status != "offloaded" or operator.macs or base_name(operator.op) in _VIEWS:
            return None
        is_prologue = base_name(operator.op) in _PROLOGUES
        first = self._nearest(index, forwards=is_prologue)
        return self._nearest(index, forwards=not is_prologue) if first is None else first

    def _nearest(self, index: int, forwards: bool) -> int | None:
        for _ in range(_LONGEST_FUSION):
            operator = self._operators[index]
            if forwards:
                near = [self._reader[at] for at in operator.outputs if at in self._reader]
            else:
                near = sorted((p for at in operator.inputs for p in self._tensors[at].producers), reverse=True)
            if not near or self._operators[index := near[0]].status != "offloaded":
                return None
            if self._operators[index].cycles:
                return index
        return None

    def cycles(self, indices: tuple[int, ...], scale: float) -> float | None:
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
        kinds, pair_of = roles(report), {pair[side]: pair for pair in found.pairs}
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

    for group in _groups(found, links):
        if kernels := [kernel for pair in group for kernel in starting.get(pair, ())]:
            before, after = _indices(group, 0), _indices(group, 1)
            side, timing, members = max(kernels, key=lambda kernel: (len(kernel.members), kernel.side))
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
