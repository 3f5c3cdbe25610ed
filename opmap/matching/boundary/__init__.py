"""Matching for opaque regions: find the host operators and the boundary tensors; what lies between is a region."""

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
