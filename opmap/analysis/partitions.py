"""Three ways in which compilers group a target's operators into regions. They serve only to estimate a fix's gain."""

from collections.abc import Callable

from networkx.utils import UnionFind

from opmap.analysis.flow import Flow
from opmap.graph.analyses import post_order

Places = list[str | None]  # by operator; None for one that does not run
Regions = dict[int, int]  # of the target's operators; a region that runs later has a higher number
Rule = Callable[[Flow, Places, str | None], Regions]


def greedy(flow: Flow, places: Places, target: str | None) -> Regions:
    """A region takes all that is ready: operators share one if their paths have left the target equally often."""
    stages, regions = [0] * len(places), dict[int, int]()
    for index in flow.order:
        if (place := places[index]) is not None:
            stage = 0
            for producer in flow.producers[index]:
                stage = max(stage, stages[producer] + (place != target and producer in regions))
            stages[index] = stage
            if place == target:
                regions[index] = stage
    return regions


def connected(flow: Flow, places: Places, target: str | None) -> Regions:
    """Form regions as `greedy` does, except that each must be connected."""
    stages = greedy(flow, places, target)
    joined: UnionFind[int] = UnionFind()
    for index, stage in stages.items():
        joined.union(index, *(producer for producer in flow.producers[index] if stages.get(producer) == stage))
    return {index: stage * len(places) + joined[index] for index, stage in stages.items()}


def depth_first(flow: Flow, places: Places, target: str | None) -> Regions:
    """Operators run in depth-first order from the outputs, last operand first. Any other operator between two of the
    target's cuts a region, unless it needs only the model's inputs, or can wait until that region has ended.
    """
    tensors = flow.report.tensors
    roots = [*(producer for tensor in flow.outputs[::-1] for producer in tensors[tensor].producers), *flow.order]
    region, regions = 0, dict[int, int]()
    for index in reversed(post_order(roots, lambda index: flow.producers[index][::-1])):
        if places[index] == target:
            regions[index] = region
        elif places[index] and flow.producers[index] and any(regions.get(u) == region for u in flow.users[index]):
            region -= 1
    return regions


RULES: tuple[Rule, ...] = (greedy, depth_first, connected)
