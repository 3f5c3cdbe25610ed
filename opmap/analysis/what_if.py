"""Questions about a finished report: what holds its host operators, and what offloading some would gain."""

from collections.abc import Collection

from opmap.analysis.causes import find_causes
from opmap.analysis.findings import rough_worth
from opmap.analysis.flow import Flow
from opmap.analysis.gains import Estimator
from opmap.analysis.knock_ons import find_knock_ons
from opmap.analysis.problems import find_problems
from opmap.analysis.sizes import UnknownSizes
from opmap.graph import HOST
from opmap.graph.analyses import grouped
from opmap.graph.macs import Costs
from opmap.reports.model import Gain, Report


class WhatIf:
    """Operators are indices. `costs` are those of the source's format, `Graph.rules.macs`."""

    def __init__(self, report: Report, costs: Costs) -> None:
        self._flow = flow = Flow(report, costs)
        self._estimator, self._sizes, self._roots = Estimator(flow), UnknownSizes(flow), find_knock_ons(flow)
        self._causes = find_causes(flow, self._roots, self._sizes, integer_only=False)

    def distinct_causes(self) -> list[list[int]]:
        """The host operators that follow no other, grouped by type and cause. The most valuable group is first."""
        flow, groups = self._flow, list[list[int]]()
        worth = {each.cause: rough_worth(flow, each) for each in find_problems(flow, self._causes, self._estimator)}
        for cause in sorted(self._causes, key=lambda cause: -worth.get(cause, 0)):
            on_host = [root for root in cause.roots if flow.targets[root] == HOST and cause.kind != "on purpose"]
            groups += grouped(on_host, lambda root: flow.report.operators[root].op).values()
        return groups

    def gain(self, indices: Collection[int]) -> Gain:
        """Estimate the gain of offloading some operators, with those that stay behind only because of them."""
        chosen = set(indices)
        return self._estimator.gain(chosen.union(index for index, root in self._roots.items() if root in chosen))
