"""Operators that no region was found for. Most still have a known target, since the host's operators are all listed."""

from bisect import bisect
from collections.abc import Iterable

import networkx as nx

from opmap.graph import Graph, Node, Placement
from opmap.graph.analyses import constant_values, grouped, producer
from opmap.mapping import Mapping, Match, Mismatch
from opmap.matching.boundary.anchors import Anchors


def place_on_target(mapping: Mapping, anchors: Anchors) -> None:
    """Give a target without a region to each unknown operator that cannot be on the host, and fits in some region."""
    source, rules = mapping.source, mapping.source.rules
    unknown = [node for node in source.operators if node not in mapping.matches and node not in anchors.on_host]
    if not unknown:
        return
    constant, targets = may_be_folded(source), _possible_targets(anchors, unknown)
    # A compiler may drop a whole function that it has no more use for.
    unknown = [node for node in unknown if node not in constant and node.function in mapping.partitioned.outputs]
    doubtful = _may_be_on_host(mapping, anchors, unknown) if rules.insertable else _replaced(anchors)
    for node in [node for node in unknown if node not in doubtful]:
        if len(targets[node]) == 1:
            mapping.matches[node] = Match("boundary", (Placement(targets[node].pop(), None, None, None),))
        elif not targets[node] and not rules.insertable and node.op not in rules.removable:
            cause = "the compiled model has it neither on the host nor in a region"
            mapping.mismatches.append(Mismatch(cause, (node,)))


def may_be_folded(source: Graph) -> set[Node]:
    """The values that depend only on constants and shapes."""
    shapes = [node for node in source.operators if source.rules.macs.role(node.op) == "shape-reader"]
    return constant_values(source, source.rules, shapes)


def _possible_targets(anchors: Anchors, operators: list[Node]) -> dict[Node, set[str]]:
    """A region that holds an operator runs after the host operators that it needs, and before those that need it."""
    source, position = anchors.source, {node: index for index, node in enumerate(anchors.partitioned)}
    after: dict[Node, int] = {}
    before: dict[Node, int] = {}
    for node in source:
        own = [min(position[other] for other in anchors.hosts[node])] if node in anchors.hosts else []
        after[node] = max([*own, *[after[operand] for operand in node.operands]], default=-1)
    for node in reversed(source):
        own = [max(position[other] for other in anchors.hosts[node])] if node in anchors.hosts else []
        before[node] = min([*own, *[before[user] for user in source.users(node)]], default=len(position))
    regions = [node for node in anchors.partitioned if node.kind == "opaque"]
    places: dict[str, dict[str, list[int]]] = {}
    for (function, target), nodes in grouped(regions, lambda node: (node.function, node.placement.target)).items():
        places.setdefault(function, {})[target] = [position[node] for node in nodes]
    return {
        node: {
            target
            for target, found in places.get(node.function, {}).items()
            if bisect(found, after[node]) < bisect(found, before[node])
        }
        for node in operators
    }


def _replaced(anchors: Anchors) -> set[Node]:
    """The operators whose result a host operator of another kind computes."""
    results = [value for node in anchors.unmatched for value in anchors.results(node)]
    return {producer(anchors.values[value]) for value in results if value in anchors.values}


def _may_be_on_host(mapping: Mapping, anchors: Anchors, unknown: list[Node]) -> set[Node]:
    """Return the unknown operators that a compiler which rewrites host operators may have moved or fused there."""
    explained = {node for match in mapping.matches.values() for node in match.counterparts}
    spare = {node.op for node in (*anchors.unmatched, *anchors.inserted) if node not in explained}
    if not spare <= mapping.source.rules.insertable:  # such an operator can stand for any
        return set(unknown)
    on_host = anchors.on_host | {
        node for node, match in mapping.matches.items() if any(other.kind != "opaque" for other in match.counterparts)
    }
    source, anchored = mapping.source, set(anchors.values.values())

    def neighbours(node: Node) -> Iterable[Node]:
        """Yield the operators that are connected to one by a value which the partitioned graph does not show."""
        yield from (producer(value) for value in node.operands if value not in anchored)
        yield from (user for value in source.results(node) if value not in anchored for user in source.users(value))

    links: nx.Graph[Node] = nx.Graph()
    links.add_nodes_from(unknown)
    links.add_edges_from([(node, other) for node in unknown for other in neighbours(node) if other in links])
    doubtful = {node for node in unknown if node.op in spare or (not source.users(node) and node not in anchored)}
    for component in nx.connected_components(links):
        if any(other in on_host for node in component for other in neighbours(node)):
            doubtful |= component
    return doubtful
