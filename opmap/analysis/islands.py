"""Runs of operators that lie between two parts of one target's work."""

from collections.abc import Iterator
from typing import NamedTuple

import networkx as nx

from opmap.analysis.flow import Flow
from opmap.analysis.partitions import greedy

_LEAVES, _RETURNS = -1, -2  # stand for all of a target's operators, as producers and as users


class Island(NamedTuple):
    target: str  # whose work it splits
    moved: dict[int, int]  # its members, each with the known bytes that pass between it and the target
    between: tuple[str, str] | None  # the last region that feeds it and the first that it feeds, if in that order


def find_islands(flow: Flow) -> Iterator[Island]:
    """Yield each target's islands on the host and on back ends of lower rank. An operator is in one at most."""
    if not flow.behind:
        return
    taken: set[int] = set()
    order = {region.name: rank for rank, region in enumerate(flow.report.regions)}
    for rank, target in enumerate(flow.ranking):
        lower = {index for index in flow.behind if flow.targets[index] not in flow.ranking[: rank + 1]} - taken
        # Parallel islands between the same regions must all go before those regions can join.
        merged: dict[object, Island] = {}
        # A path through an unknown operator leaves the target and returns, wherever that operator is.
        for members in sorted(map(sorted, _between(flow, target, lower.union(flow.unknown)))):
            island = _describe(flow, target, members, order)
            if island.moved:
                taken.update(island.moved)
                merged.setdefault(island.between or members[0], island).moved.update(island.moved)
        yield from merged.values()
        yield from _constant_islands(flow, target, lower - taken)


def _constant_islands(flow: Flow, target: str, lower: set[int]) -> Iterator[Island]:
    """Operators that only compute weights, such as DENSIFY, at which a compiler that goes in order ends a region."""
    tensors, weights = flow.report.tensors, {index for index in lower if not flow.reads[index]}
    if not weights:
        return
    stages = greedy(flow, flow.targets, target)
    regions = {index: place.region for index in stages if (place := flow.placements[index]) and place.region}
    # Pairs of regions between which no path leads over the host, so that they could be one.
    joinable = {(regions.get(p), regions[i]) for i in regions for p in flow.producers[i] if stages.get(p) == stages[i]}
    last, waiting = None, set[int]()
    for index, operator in enumerate(flow.report.operators):
        if index in weights:
            waiting.add(index)
        elif region := regions.get(index):
            read = waiting.intersection(p for tensor in operator.inputs for p in tensors[tensor].producers)
            if read and last and last != region and (last, region) in joinable:
                yield Island(target, dict.fromkeys(sorted(read), 0), (last, region))
            last, waiting = region, set()


def _between(flow: Flow, target: str, lower: set[int]) -> Iterator[set[int]]:
    """The connected sets among those of `lower` that lie on a path from the target back to it."""
    graph: nx.DiGraph[int] = nx.DiGraph([(_LEAVES, _RETURNS)])
    graph.add_edges_from((_LEAVES, i) for i in lower if any(flow.targets[p] == target for p in flow.producers[i]))
    graph.add_edges_from((i, _RETURNS if flow.targets[u] == target else u) for i in lower for u in flow.users[i])
    graph.remove_nodes_from(set(graph) - (nx.descendants(graph, _LEAVES) & nx.ancestors(graph, _RETURNS)))
    return nx.weakly_connected_components(graph)


def _describe(flow: Flow, target: str, members: list[int], order: dict[str, int]) -> Island:
    operators, tensors, targets = flow.report.operators, flow.report.tensors, flow.targets
    moved: dict[int, int] = {}
    for index in filter(targets.__getitem__, members):
        crossing = {t for t in flow.reads[index] if any(targets[p] == target for p in tensors[t].producers)}
        if any(targets[user] == target for user in flow.users[index]):
            crossing.update(operators[index].outputs)
        moved[index] = flow.size(crossing) or 0

    def regions(neighbours: list[list[int]]) -> list[str]:
        placements = [flow.placements[other] for index in members for other in neighbours[index]]
        return [p.region for p in placements if p and p.target == target and p.region]

    before = max(regions(flow.producers), key=order.__getitem__, default=None)
    after = min(regions(flow.users), key=order.__getitem__, default=None)
    return Island(target, moved, (before, after) if before and after and order[before] < order[after] else None)
