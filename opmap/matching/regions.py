"""Telling regions apart where a record gives only each operator's target, and how many regions there are."""

from collections.abc import Callable, Iterable

from opmap.graph import Node, Placement
from opmap.mapping import Mapping


def settle_regions(mapping: Mapping, target: str, regions: int, is_greedy: bool = False) -> None:
    """Give a target's operators the region `TARGET#N`, numbered as they run, where no other is possible.

    A path that leaves a region cannot return to it. So an operator with `a` of the target's regions on some path to it,
    and `b` on some path from it, its own included, is in the `a`-th if `a + b - 1` is all that there are.
    A greedy partitioner starts on the side of the first operator, and puts each into the first region that it can.
    """
    source, matches = mapping.source, mapping.matches
    places = {node: {place.target for place in match.placements} for node, match in matches.items()}
    inside = {node: target in targets for node, targets in places.items() if len(targets) == 1}
    passing = {node for node in source if node.kind == "projection" or node.op in source.rules.annotations}
    starts_inside = is_greedy and any(inside.get(node) for node in source.operators[:1])
    before = _regions_on_path(source, lambda node: node.operands, inside, passing, starts_inside)
    after = _regions_on_path(reversed(source), source.users, inside, passing, False)
    if max(before.values(), default=0) == regions:
        for node in before:
            is_open = matches[node].placements == (Placement(target, None, None, None),)
            if is_open and (is_greedy or before[node] + after[node] - 1 == regions):
                matches[node].placements = (Placement(target, f"{target}#{before[node] - 1}", None, None),)


def _regions_on_path(
    nodes: Iterable[Node],
    earlier: Callable[[Node], Iterable[Node]],
    inside: dict[Node, bool],
    passing: set[Node],
    starts_inside: bool,
) -> dict[Node, int]:
    """The most regions on any path that ends at each node. No path leads through an operator that may be gone."""
    crossings: dict[Node, int] = {}  # of a boundary, so odd inside a region
    for node in nodes:
        most = max([int(starts_inside), *[crossings[other] for other in earlier(node)]])
        if node in inside:
            crossings[node] = most + (most % 2 != inside[node])
        else:
            crossings[node] = most if node in passing else 0
    return {node: (crossings[node] + 1) // 2 for node, is_inside in inside.items() if is_inside}
