"""From the two saved models to a mapping."""

from opmap.compilers.onnxruntime.optimiser import predict_rewrites
from opmap.compilers.onnxruntime.partitioner import fill_greedily, recount_copies
from opmap.graph import Graph
from opmap.graph.analyses import producer
from opmap.matching.boundary import match_boundaries
from opmap.matching.boundary.anchors import Anchors
from opmap.matching.boundary.claims import place_by_claims
from opmap.matching.mapping import Mapping


def match(source: Graph, partitioned: Graph) -> Mapping:
    return match_boundaries(source, partitioned, _place)


def _place(mapping: Mapping, anchors: Anchors) -> None:
    rewrites = predict_rewrites(mapping.source, {*anchors.on_host, *map(producer, mapping.twins)})
    barred = place_by_claims(mapping, anchors, rewrites)
    if len(mapping.matches) < len(mapping.source.operators):
        on_host = {node for node, to in mapping.matches.items() if to.placements and not to.placements[0].region}
        fill_greedily(mapping, anchors, rewrites, barred | on_host)
    recount_copies(mapping, anchors, rewrites)
