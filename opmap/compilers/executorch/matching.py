"""From an exported program and its edge program to a mapping."""

import re

from opmap.graph import ON_HOST, Graph, Node
from opmap.graph.analyses import producer
from opmap.mapping import Mapping
from opmap.matching.provenance import Dialect, match_provenance

ETHOS_U = "ethos-u"

_CONVOLUTIONS = ("conv1d", "conv2d", "conv3d")
# Arguments that change the result, and that lowering to the edge dialect leaves as they are.
_KEPT = (
    "alpha",
    "approximate",
    "dilation",
    "eps",
    "groups",
    "k",
    "kernel_size",
    "max_val",
    "min_val",
    "negative_slope",
)
_CONVOLUTION_DEFAULTS = {"stride": "1", "dilation": "1", "groups": "1"}


def _differs(node: Node, part: Node) -> str | None:
    if stem(node) in _CONVOLUTIONS and stem(part) == "convolution":
        ours = {name: node.attrs.get(name, default) for name, default in _CONVOLUTION_DEFAULTS.items()}
    else:
        ours = {name: node.attrs[name] for name in _KEPT if node.op == part.op and name in node.attrs}
    for name, value in ours.items():
        if _items(value) != _items(theirs := part.attrs.get(name, value)) and "?" not in value + theirs:
            return f"{name} is {value} in the first file and {theirs} in the second"
    return None


def _items(text: str) -> set[str]:
    """The same for `2`, `2.0` and `[2, 2]`."""
    return {item.removesuffix(".0") for item in re.findall(r"[^\s,\[\]]+", text)}


def stem(node: Node) -> str:
    """`NAME` for `NAMESPACE.NAME.OVERLOAD`."""
    return node.op.split(".")[1] if "." in node.op else node.op


ATEN = Dialect(
    stem=stem,
    writes=lambda node: stem(node).endswith("_"),
    has_effects=lambda node: stem(node).endswith("_") or not node.op.startswith("aten."),
    keeps_size=lambda node, part: (
        stem(part) in ("convolution", "linear") and stem(node) in (*_CONVOLUTIONS, stem(part))
    ),
    differs=_differs,
    wording={
        "on purpose": r"skip_ops_for_coreml",
        "sizes": r"dynamic (?:shape|dim|size)|symbolic|symint|static shape",
        "type": r"float|data.?type|dtype|quanti[sz]|integer",
        "no kernel": r"not included in|unsupported op|not (?:a )?supported op|it is not supported by CoreML",
        "attribute": r"stride|kernel|padding|dilation|\brank\b|\bdims?\b|alpha|\bmode\b|constant|static",
    },
)


def match(source: Graph, partitioned: Graph) -> Mapping:
    mapping = match_provenance(source, partitioned, ATEN)
    _explain_conversions(mapping)
    _note_quantised_crossings(mapping)
    mapping.traits.integer_only = {node.placement.target for node in partitioned if node.placement.region} == {ETHOS_U}
    return mapping


def _explain_conversions(mapping: Mapping) -> None:
    """A back end for integers leaves the two ends of a quantised model on the host, whatever their parameters."""
    outputs = set(mapping.source.all_outputs)
    for node, match in mapping.matches.items():
        if stem(node) in mapping.source.rules.insertable and match.placements == (ON_HOST,):
            if node in outputs:
                mapping.record.hints[node] = "converts one of the model's own results"
            elif any(operand.kind == "input" for operand in node.operands):
                mapping.record.hints[node] = "converts one of the model's own inputs"


def _note_quantised_crossings(mapping: Mapping) -> None:
    """With the floating-point program as the source, values cross a boundary in the type that a quantiser gave them."""
    source, edge = mapping.source, mapping.partitioned
    conversions = {node for node in mapping.inserted if stem(node) in source.rules.insertable and node.operands}
    origins = {part: node for node, match in mapping.matches.items() for part in match.counterparts}
    origins.update(pair for name in source.inputs for pair in zip(edge.inputs[name], source.inputs[name], strict=False))
    for conversion in conversions:
        if not conversion.type or "float" in conversion.type.dtype or conversion.type.shape is None:
            continue
        if all(user.placement.region == conversion.placement.region for user in edge.users(conversion)):
            continue
        value = conversion
        while value in conversions:
            value = value.operands[0]
        for result in source.results(origins[producer(value)]) if producer(value) in origins else ():
            if result.type and "float" in result.type.dtype and result.type.elements == conversion.type.elements:
                mapping.stored_as[result] = conversion.type.dtype
