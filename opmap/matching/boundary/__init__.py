"""Matching for opaque regions: find the host operators and the boundary tensors; what lies between is a region."""

from opmap.graph import Graph, Node
from opmap.matching.boundary.anchors import Anchors, producer
from opmap.matching.boundary.claims import place_by_claims
from opmap.matching.boundary.schedule import place_by_schedule
from opmap.matching.mapping import Mapping, Match
from opmap.matching.pairing import check_pair, different_models
from opmap.wording import count


def match_boundaries(source: Graph, partitioned: Graph) -> Mapping:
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
    if partitioned.rules.schedules:
        place_by_schedule(mapping, anchors)
    else:
        place_by_claims(mapping, anchors)
    if partitioned.rules.one_region:
        _add_knock_ons(mapping)
    _note_strangers(mapping, anchors)
    if not partitioned.is_partitioned:
        mapping.notes.append(
            "The second file has no offloaded region: the compiler offloaded nothing, or this is not its output."
        )
    return mapping


def _check_names(anchors: Anchors) -> None:
    """A compiler may rename a tensor that it rewrites, which in a graph of regions only can be all of them."""
    source, partitioned = anchors.source, anchors.partitioned
    for noun, sides in (
        ("inputs", (source.inputs, partitioned.inputs)),
        ("outputs", (source.outputs, partitioned.outputs)),
    ):
        ours, theirs = ({node.tensor for node in next(iter(side.values()))} for side in sides)
        if ours and not ours & theirs and _is_strange(anchors):
            raise different_models(source, partitioned, f"their {noun} have other names or another quantisation")
    if anchors.strangers and not source.rules.insertable:
        extra = anchors.strangers[0]
        cause = f"the first has nothing like operator {extra.id} ({extra.op}) of the second"
        raise different_models(source, partitioned, cause)


def _is_strange(anchors: Anchors) -> bool:
    """Whether at most half of the partitioned graph's values are the source's."""
    known = [
        node.tensor in anchors.known for node in anchors.partitioned.nodes if node.tensor and node.kind != "constant"
    ]
    return 2 * sum(known) <= len(known)


def _note_strangers(mapping: Mapping, anchors: Anchors) -> None:
    """Exporters give different models the same names for their inputs and results, so those prove little."""
    explained = {node for match in mapping.matches.values() for node in match.counterparts}
    insertable = mapping.source.rules.insertable
    if strange := [
        node for node in anchors.strangers if node.name and node.op not in insertable and node not in explained
    ]:
        mapping.notes.append(
            f"The second file has {count(len(strange), 'host operator')} that the first does not account for "
            f"({strange[0].name}). Check that both come from one build."
        )


def _add_knock_ons(mapping: Mapping) -> None:
    """Each host operator downstream of one that ended the region is there whether it is supported or not."""
    ends: dict[Node, Node] = {}
    offloaded: dict[Node, str] = {}
    for node in mapping.source.operators:
        match = mapping.matches.get(node)
        if not match or not match.placements:
            continue
        producers = [producer(operand) for operand in node.operands]
        if match.placements[0].region:
            offloaded[node] = match.placements[0].target
        elif end := next((ends[other] for other in producers if other in ends), None):
            ends[node] = end
            mapping.knock_ons[node] = (
                f"follows {end.op} {end.id} on the host, and the compiler offloads nothing after that"
            )
        elif any(other in offloaded for other in producers):
            ends[node] = node
