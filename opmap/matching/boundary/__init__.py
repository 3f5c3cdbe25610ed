"""Matching for opaque regions: find the host operators and the boundary tensors; what lies between is a region.

1. Pair tensors and host operators by name (`anchors`). Where names are empty, repeated or changed, data flow carries on
   from what is paired.
2. Walk back from each region's results to its operands, and take the operators between (`claims`). If an operand has no
   known origin, take only those that need a value which this region alone reads. A compiler's package says what the
   compiler folds, merges and copies, or replaces this step, as Vela 5's does.
3. The compiled file lists all of the host's operators, so an unclaimed operator is offloaded (`leftovers`), provided
   that a region runs between the host operators around it, and that it cannot have been folded or fused.
"""

from collections.abc import Callable

from opmap.graph import Graph, Node
from opmap.mapping import Mapping, Match
from opmap.matching.boundary.anchors import Anchors
from opmap.matching.boundary.checks import check_host, check_members, check_names
from opmap.matching.boundary.claims import place_by_claims
from opmap.matching.boundary.leftovers import place_on_target
from opmap.matching.pairing import check_pair


def match_boundaries(
    source: Graph,
    partitioned: Graph,
    place: Callable[[Mapping, Anchors], object] = place_by_claims,
    impossible: Callable[[Node], str | None] = lambda operator: None,
) -> Mapping:
    """Match the host operators, let `place` find the regions of the rest, and check the result.

    `impossible` gives a clause on why the target can never run an operator, if that is so.
    """
    check_pair(source, partitioned, keeps_interface=True)
    anchors = Anchors(source, partitioned)
    check_names(anchors)
    mapping = Mapping(source, partitioned, inserted=list(anchors.inserted))
    mapping.twins = {ours: theirs for theirs, ours in anchors.values.items() if ours.tensor == theirs.tensor}
    for operator, counterparts in anchors.hosts.items():
        mapping.matches[operator] = Match.onto("boundary", *counterparts)
    for sources, counterparts in anchors.lookalikes:
        if len(sources) == len(counterparts):
            mapping.matches.update({operator: Match("boundary", (counterparts[0].placement,)) for operator in sources})
    place(mapping, anchors)
    place_on_target(mapping, anchors)
    check_host(mapping, anchors)
    check_members(mapping, impossible)
    if not partitioned.is_partitioned:
        mapping.record.notes.append(
            "The second file has no offloaded region: the compiler offloaded nothing, or this is not its output."
        )
    return mapping
