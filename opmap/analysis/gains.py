"""An estimate of what offloading some operators would change.

It partitions the graph as it is and as it would be, by the rule that best reproduces the real build, and applies the
difference to that build.
"""

from collections.abc import Collection, Hashable
from functools import cached_property

from opmap.analysis.flow import Flow, total
from opmap.analysis.partitions import RULES, Places, Regions, Rule
from opmap.graph import HOST
from opmap.reports.model import Gain
from opmap.reports.roles import roles
from opmap.reports.sizes import tensor_bytes
from opmap.reports.times import Times

_ANY_TARGET = ""  # for a build that offloads nothing


class Estimator:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self.times = Times(flow.report, roles(flow.report)) if flow.report.timings else None
        self._present: dict[str | None, tuple[bool, Rule, Regions]] = {}

    def gain(self, fixed: Collection[int], target: str | None = None, folded: Collection[int] = ()) -> Gain:
        """If `fixed` went to a target, by default the first choice, and `folded` were folded into constants."""
        flow, report = self._flow, self._flow.report
        target = target or flow.first_choice or _ANY_TARGET
        places = self._places.copy()
        for index in fixed:
            places[index] = target
        for index in folded:
            places[index] = None
        for index in self._unknown:
            places[index] = self._assumed(index, places)
        regions, before, after = 0, dict[int, Hashable](), dict[int, Hashable]()
        for changed in {target, *(flow.targets[index] for index in (*fixed, *folded))} - {HOST, None}:
            joins, rule, present = self._as_built(changed)
            future = rule(flow, places, changed)
            built = sum(region.target == changed for region in report.regions)
            now, later = len(set(present.values())), len(set(future.values()))
            # Where the rule is off for the real build, take the lesser of the two gains that can be read from it.
            if joins:
                regions += max(min(now, built) - later, 0) if later < now else now - later
            before |= {index: (changed, region) for index, region in present.items()}
            after |= {index: (changed, region) for index, region in future.items()}
        microseconds = self.time(fixed) if report.timings and report.timings[0].microseconds is not None else None
        macs = total([report.operators[index].macs for index in fixed])
        saved = self._saved_bytes(before, after, places) if self._as_built(target)[0] else None
        return Gain(regions, saved, macs, microseconds)

    def time(self, indices: Collection[int]) -> float:
        """The measured time of some operators, in the profile's unit."""
        return self.times.within(indices) if self.times else 0

    @cached_property
    def _unknown(self) -> list[int]:
        return [index for index, operator in enumerate(self._flow.report.operators) if operator.status == "unknown"]

    @cached_property
    def _places(self) -> Places:
        flow = self._flow
        places = [
            target if flow.origins[each.outputs[0]] is not None else None
            for target, each in zip(flow.targets, flow.report.operators, strict=True)
        ]
        for index in self._unknown:
            places[index] = self._assumed(index, places)
        return places

    def _assumed(self, index: int, places: Places) -> str | None:
        """An unknown operator is taken to be with one that it reads from, where it cuts no region."""
        return next(filter(None, map(places.__getitem__, self._flow.producers[index])), None)

    def _as_built(self, target: str | None) -> tuple[bool, Rule, Regions]:
        """Whether the compiler joins neighbours at all, the rule that best gives its regions, and what that gives."""
        if target not in self._present:
            flow = self._flow
            calls = [region.calls for region in flow.report.regions if region.target == target]
            tried = []
            for rule in RULES:
                regions = rule(flow, self._places, target)
                count = len(set(regions.values()))
                pairs = {(region, p.region) for i, region in regions.items() if (p := flow.placements[i]) and p.region}
                tried.append(((abs(count - len(calls)), len(pairs)), rule, regions))
                if tried[-1][0] <= (0, count):
                    break
            (error, _), rule, regions = min(tried, key=lambda each: each[0])
            self._present[target] = len(calls) == sum(calls) and error <= max(1, len(calls) // 3), rule, regions
        return self._present[target]

    def _saved_bytes(self, before: Regions, after: Regions, places: Places) -> int | None:
        flow, tensors = self._flow, self._flow.report.tensors
        change: dict[int, int] = {}
        for regions, where, sign in ((before, self._places, 1), (after, places, -1)):
            crossings: set[tuple[int, Hashable]] = set()  # a tensor, and a region that it enters or leaves
            readers = [(regions.get(i), reads) for i, reads in enumerate(flow.reads) if where[i] is not None]
            for region, reads in (*readers, (None, flow.outputs)):
                for tensor in reads:
                    producers = tensors[tensor].producers
                    origin = regions.get(producers[0]) if producers else None
                    if origin != region and (not producers or where[producers[0]] is not None):
                        crossings.update((tensor, side) for side in (origin, region) if side is not None)
            for tensor, _ in crossings:
                change[tensor] = change.get(tensor, 0) + sign
        sizes = [(times, tensor_bytes(tensors[tensor])) for tensor, times in change.items() if times]
        return total([size and times * size for times, size in sizes])
