"""An estimate of what offloading some operators would change.

It partitions the graph as it is and as it would be, by the rule that best reproduces the real build, and applies the
difference to that build.
"""

from collections import Counter
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from opmap.analysis.flow import Flow
from opmap.analysis.partitions import RULES, Places, Regions, Rule
from opmap.graph import HOST
from opmap.graph.analyses import post_order
from opmap.graph.vocabulary import total
from opmap.mapping import Mapping
from opmap.reports.model import Gain
from opmap.reports.roles import roles
from opmap.reports.sizes import tensor_bytes
from opmap.reports.times import Times

_ANY_TARGET = "any"  # for a build that offloads nothing
_MOST_ERROR = 1 / 3  # of the regions; a compiler that is further from every rule does not join neighbours


class _Baseline(NamedTuple):
    """One target of the real build."""

    rule: Rule
    built: int  # regions
    estimated: int  # regions, by the rule
    has_late_conversion: bool  # see `Estimator._has_late_conversion`
    crossings: Counter[int]  # how many boundaries each tensor crosses, by the rule


def converted_outputs(flow: Flow, mapping: Mapping) -> set[int]:
    """Host operators that end the source, but feed a region in the build, where a changed layout is changed back."""
    operators, found = mapping.source.operators, set()
    for index in flow.behind:
        if flow.targets[index] == HOST and not flow.users[index]:
            ends = [node for node in mapping.matches[operators[index]].counterparts if node in mapping.partitioned]
            if any(user.placement.region for node in ends for user in mapping.partitioned.users(node)):
                found.add(index)
    return found


class Estimator:
    """`converted` is the result of `converted_outputs`, where the graphs are at hand."""

    def __init__(self, flow: Flow, converted: Collection[int] = ()) -> None:
        self._flow, self._converted = flow, converted
        self.times = Times(flow.report, roles(flow.report)) if flow.report.timings else None
        self._baselines: dict[str | None, _Baseline | None] = {}

    def gain(self, fixed: Collection[int], target: str | None = None, folded: Collection[int] = ()) -> Gain:
        """Estimate the gain of moving `fixed` to a target, by default the first choice, and folding `folded` away."""
        flow, report = self._flow, self._flow.report
        target = target or flow.first_choice or _ANY_TARGET
        places = self._places.copy()
        for index in fixed:
            places[index] = places[index] and target
        for index in folded:
            places[index] = None
        self._assume(places)
        regions, saved = 0, list[int | None]()
        for changed in {target, *(flow.targets[index] for index in (*fixed, *folded))} - {HOST, None}:
            if changed not in self._baselines:
                self._baselines[changed] = self._baseline(changed)
            if not (baseline := self._baselines[changed]):
                saved.append(None)
                continue
            rule, built, now, has_late_conversion, before = baseline
            future = rule(flow, places, changed)
            later, after = len(set(future.values())), self._crossings(future, places)
            # Where the rule is off for the real build, take the lesser of the two gains that can be read from it.
            regions += max(min(now, built) - later, 0) if later < now else now - later
            regions += has_late_conversion - self._has_late_conversion(future, places)
            for tensor in {tensor for tensor, _ in before.items() ^ after.items()}:
                size = tensor_bytes(report.tensors[tensor])
                saved.append(size and size * (before[tensor] - after[tensor]))
        microseconds = self.time(fixed) if report.timings and report.timings[0].microseconds is not None else None
        return Gain(regions, total(saved), total([report.operators[index].macs for index in fixed]), microseconds)

    def time(self, indices: Collection[int]) -> float:
        """The measured time of some operators, in the profile's unit.

        A fused kernel on the host counts with its heavy operators, since they take nearly all of its time.
        """
        if not self.times:
            return 0
        inside = set(indices)
        for index in inside & self._fused.keys():
            heavy, members = self._fused[index]
            if inside.issuperset(heavy):
                inside.update(members)
        return self.times.within(inside)

    @cached_property
    def _fused(self) -> dict[int, tuple[list[int], tuple[int, ...]]]:
        """By the first heavy operator of each host kernel: its heavy members, and all its members."""
        flow, found = self._flow, {}
        for timing in flow.report.timings:
            if (heavy := list(filter(flow.is_heavy, timing.indices))) and flow.targets[heavy[0]] == HOST:
                found[heavy[0]] = heavy, timing.indices
        return found

    @cached_property
    def _places(self) -> Places:
        flow = self._flow
        pairs = zip(flow.targets, flow.report.operators, strict=True)
        places = [None if flow.origins[operator.outputs[0]] is None else target for target, operator in pairs]
        self._assume(places)
        return places

    def _assume(self, places: Places) -> None:
        """An unknown operator is taken to be with one that it reads from, where it cuts no region."""
        for index in self._flow.unknown:
            places[index] = next(filter(None, map(places.__getitem__, self._flow.producers[index])), None)

    def _baseline(self, target: str | None) -> _Baseline | None:
        """Model a target's regions in the real build. None if no rule gives them, or they have several call sites."""
        flow, tried = self._flow, []
        own = {placement.region for placement in flow.placements if placement and placement.target == target}
        # No rule explains a region that holds only what the compiler inserted, or further parts of a split operator.
        calls = [r.calls for r in flow.report.regions if r.target == target and (r.name in own or None in own)]
        for rule in RULES if len(calls) == sum(calls) else ():
            regions = rule(flow, self._places, target)
            count = len(set(regions.values()))
            overlaps = len(
                {(region, p.region) for i, region in regions.items() if (p := flow.placements[i]) and p.region}
            )
            if (error := abs(count - len(calls))) <= max(1, _MOST_ERROR * len(calls)):
                tried.append((error, overlaps, count, rule, regions))
                if not error and overlaps <= count:  # it is exact
                    break
        if not tried:
            return None
        _, _, count, rule, regions = min(tried, key=lambda each: each[:2])
        has_late_conversion = self._has_late_conversion(regions, self._places)
        return _Baseline(rule, len(calls), count, has_late_conversion, self._crossings(regions, self._places))

    def _has_late_conversion(self, regions: Regions, places: Places) -> bool:
        """Whether a converted output is computed after the last region, so that its conversion needs one more."""
        if not self._converted:
            return False
        last = max(regions.values(), default=0)
        after = post_order([i for i, region in regions.items() if region == last], self._flow.users.__getitem__)
        return any(index in self._converted and places[index] == HOST for index in after)

    @cached_property
    def _edges(self) -> list[tuple[int, int, int]]:
        """Each tensor with its producer and a user. The model's caller has the index -1."""
        flow, tensors = self._flow, self._flow.report.tensors
        reads = (*enumerate(flow.reads), (-1, flow.outputs))
        return [(t, (tensors[t].producers or (-1,))[0], user) for user, operands in reads for t in operands]

    def _crossings(self, regions: Regions, places: Places) -> Counter[int]:
        sides, running = list(map(regions.get, range(len(places) + 1))), [*places, HOST]
        cut = [(t, a, b) for t, a, b in self._edges if sides[a] != sides[b]]
        pairs = {(t, sides[end]) for t, a, b in cut if None not in (running[a], running[b]) for end in (a, b)}
        return Counter(tensor for tensor, region in pairs if region is not None)
