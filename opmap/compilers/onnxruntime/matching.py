"""From the two saved models to a mapping."""

from opmap.compilers.onnxruntime.optimiser import predict_rewrites
from opmap.compilers.onnxruntime.partitioner import fill_greedily, recount_copies
from opmap.formats.onnx.dimensions import fix_dimensions, fixed_sizes
from opmap.formats.onnx.graph import OnnxGraph
from opmap.graph import Graph
from opmap.graph.analyses import producer
from opmap.matching.boundary import match_boundaries
from opmap.matching.boundary.anchors import Anchors
from opmap.matching.boundary.claims import place_by_claims
from opmap.matching.mapping import Mapping, Match


def match(source: Graph, partitioned: Graph) -> Mapping:
    mapping = match_boundaries(fix_dimensions(source, fixed_sizes(source, partitioned)), partitioned, _place)
    assert isinstance(mapping.source, OnnxGraph)
    mapping.matches.update({call: Match("inferred", note="inlined") for call in mapping.source.inlined})
    mapping.can_probe, mapping.fix_sizes = True, "--dimension {name}=N"
    return mapping


def _place(mapping: Mapping, anchors: Anchors) -> None:
    rewrites = predict_rewrites(mapping.source, {*anchors.on_host, *map(producer, mapping.twins)})
    barred = place_by_claims(mapping, anchors, rewrites)
    if len(mapping.matches) < len(mapping.source.operators):
        on_host = {node for node, to in mapping.matches.items() if to.placements and not to.placements[0].region}
        fill_greedily(mapping, anchors, rewrites, barred | on_host)
    recount_copies(mapping, anchors, rewrites)
