"""From an exported program and its edge program to a mapping."""

from opmap.graph import ON_HOST, Graph
from opmap.matching.mapping import Mapping
from opmap.matching.provenance import Dialect, match_provenance, stem

_ATEN = Dialect(
    writes=lambda node: stem(node).endswith("_"),
    has_effects=lambda node: stem(node).endswith("_") or not node.op.startswith("aten."),
    keeps_size=lambda node, part: (
        stem(part) in ("convolution", "linear") and stem(node) in ("conv1d", "conv2d", "conv3d", stem(part))
    ),
)


def match(source: Graph, partitioned: Graph) -> Mapping:
    mapping = match_provenance(source, partitioned, _ATEN)
    _explain_conversions(mapping)
    return mapping


def _explain_conversions(mapping: Mapping) -> None:
    """A back end for integers leaves the two ends of a quantised model on the host, whatever their parameters."""
    outputs = {node for nodes in mapping.source.outputs.values() for node in nodes}
    for node, match in mapping.matches.items():
        if stem(node) in mapping.source.rules.insertable and match.placements == (ON_HOST,):
            if node in outputs:
                mapping.hints[node] = "converts one of the model's own results"
            elif any(operand.kind == "input" for operand in node.operands):
                mapping.hints[node] = "converts one of the model's own inputs"
