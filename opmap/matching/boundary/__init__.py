"""Matching for opaque regions: find the host operators and the boundary tensors; what lies between is a region."""

from collections.abc import Callable

from opmap.graph import Graph
from opmap.matching.boundary.anchors import Anchors
from opmap.matching.boundary.claims import place_by_claims
from opmap.matching.mapping import Mapping, Match
from opmap.matching.pairing import check_pair, different_models
from opmap.wording import count


def match_boundaries(
    source: Graph, partitioned: Graph, place: Callable[[Mapping, Anchors], object] = place_by_claims
) -> Mapping:
    """Match the host operators, and let `place` match the rest. A compiler passes its own if it knows better."""
    check_pair(source, partitioned, keeps_interface=True)
    anchors = Anchors(source, partitioned)
    _check_names(anchors)
    mapping = Mapping(source, partitioned, inserted=list(anchors.inserted))
    mapping.twins = {ours: theirs for theirs, ours in anchors.values.items() if ours.tensor == theirs.tensor}
    for operator, counterparts in anchors.hosts.items():
        mapping.matches[operator] = Match.onto("boundary", *counterparts)
    for sources, counterparts in anchors.lookalikes:
        if len(sources) == len(counterparts):
            mapping.matches.update({operator: Match("boundary", (counterparts[0].placement,)) for operator in sources})
    place(mapping, anchors)
    _note_unmatched(mapping, anchors)
    if not partitioned.is_partitioned:
        mapping.notes.append(
            "The second file has no offloaded region: the compiler offloaded nothing, or this is not its output."
        )
    return mapping


def _check_names(anchors: Anchors) -> None:
    """Refuse graphs whose inputs or outputs share no name, unless most other names agree: a compiler may rename one."""
    source, partitioned = anchors.source, anchors.partitioned
    shared = [node.tensor in anchors.named for node in partitioned if node.tensor and node.kind != "constant"]
    for noun in ("inputs", "outputs"):
        ours, theirs = ({n.tensor for n in next(iter(getattr(g, noun).values()))} for g in (source, partitioned))
        if ours and not ours & theirs and 2 * sum(shared) <= len(shared):
            raise different_models(source, partitioned, f"their {noun} have other names or another quantisation")
    if anchors.unmatched and not source.rules.insertable:
        extra = anchors.unmatched[0]
        cause = f"the first has nothing like operator {extra.id} ({extra.op}) of the second"
        raise different_models(source, partitioned, cause)


def _note_unmatched(mapping: Mapping, anchors: Anchors) -> None:
    """Exporters give different models the same names for their inputs and results, so those prove little."""
    explained = {node for match in mapping.matches.values() for node in match.counterparts}
    named = [node for node in anchors.unmatched if node.name and node.op not in mapping.source.rules.insertable]
    if extra := [node for node in named if node not in explained]:
        mapping.notes.append(
            f"The second file has {count(len(extra), 'host operator')} that the first does not account for "
            f"({extra[0].name}). Check that both come from one build."
        )
