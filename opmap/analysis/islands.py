"""Runs of operators that lie between two parts of one target's work."""

from collections.abc import Iterator
from typing import NamedTuple

import networkx as nx

from opmap.analysis.flow import Flow

_LEAVES, _RETURNS = -1, -2  # stand for all of a target's operators, as producers and as users


class Island(NamedTuple):
    target: str  # whose work it splits
    members: list[int]
    before: tuple[str, ...]  # the regions that feed it
    after: tuple[str, ...]
    crossing: set[int]  # the tensors that pass between it and the target


def find_islands(flow: Flow) -> Iterator[Island]:
    """For each target, the islands on the host and on back ends of lower rank. An operator is in one at most."""
    taken: set[int] = set()
    for rank, target in enumerate(flow.ranking):
        barred = {None, *flow.ranking[: rank + 1]}
        lower = {index for index, other in enumerate(flow.targets) if other not in barred} - taken
        # Parallel islands between the same regions must all go before those regions can join.
        merged: dict[object, Island] = {}
        for members in sorted(map(sorted, _between(flow, target, lower))):
            taken.update(members)
            island = _describe(flow, target, members)
            before, after = frozenset(island.before), frozenset(island.after)
            first = merged.setdefault((before, after) if before and after else members[0], island)
            if first is not island:
                first.members.extend(members)
                first.crossing.update(island.crossing)
        yield from (island._replace(members=sorted(island.members)) for island in merged.values())


def _between(flow: Flow, target: str, lower: set[int]) -> Iterator[set[int]]:
    """The connected sets among those of `lower` that lie on a path from the target back to it."""
    graph: nx.DiGraph[int] = nx.DiGraph([(_LEAVES, _RETURNS)])
    graph.add_edges_from((_LEAVES, i) for i in lower if any(flow.targets[p] == target for p in flow.producers(i)))
    graph.add_edges_from((i, _RETURNS if flow.targets[u] == target else u) for i in lower for u in flow.users[i])
    graph.remove_nodes_from(set(graph) - (nx.descendants(graph, _LEAVES) & nx.ancestors(graph, _RETURNS)))
    return nx.weakly_connected_components(graph)


def _describe(flow: Flow, target: str, members: list[int]) -> Island:
    tensors, targets = flow.report.tensors, flow.targets
    fed = {user for index in members for user in flow.users[index] if targets[user] == target}
    feeding = {other for index in members for other in flow.producers(index) if targets[other] == target}
    crossing = {t for index in members for t in flow.reads[index] if not feeding.isdisjoint(tensors[t].producers)}
    read = {tensor for user in fed for tensor in flow.reads[user]}
    for index in (index for index in members if not fed.isdisjoint(flow.users[index])):
        results = flow.report.operators[index].outputs
        crossing.update(read.intersection(results) or results)  # the result of a branch's arm is not read directly
    return Island(target, members, _regions(flow, feeding), _regions(flow, fed), crossing)


def _regions(flow: Flow, indices: set[int]) -> tuple[str, ...]:
    return tuple({p.region: None for index in sorted(indices) if (p := flow.placements[index]) and p.region})
