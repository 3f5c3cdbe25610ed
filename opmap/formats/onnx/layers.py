"""The layers of the nodes that ONNX Runtime's quantiser adds. It names them after tensors, and copies no metadata."""

import re
from collections.abc import Sequence

from opmap.graph import Node
from opmap.graph.analyses import producer
from opmap.reports.layers import common_path

_CONVERSIONS = {"QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"}
_RESCALING = re.compile(r"(_scales?_mul|_quantized_cast|_bias_add)$")

Path = tuple[str, ...]


def place_quantisers_nodes(operators: Sequence[Node], noted: set[Node]) -> None:
    """`noted` have the exporter's own path. Any other has that of its first operand so far.

    What prepares an operand goes with its readers. An operator's integer form goes with the Add of its bias, or else
    in the innermost layer around both its producer and its readers.
    """
    if not any(node.op in _CONVERSIONS for node in operators):
        return
    below: dict[Node, Path] = {}  # the layer around each node's readers
    biased = set[Node]()
    for node in reversed(operators):
        name = node.name or ""
        is_rescaling = bool(_RESCALING.search(name))
        if node in below and node not in noted:
            if _prepares_operand(node):
                node.path = below[node]
            elif "/" not in name and (is_rescaling or name.endswith("_quant")):
                node.path = below[node] if node in biased else common_path([node.path, below[node]])
        path = node.path or tuple(filter(None, name.split("/")[:-1]))
        if node.op in _CONVERSIONS and node not in noted:  # its own path only repeats its producer's
            path = below.get(node, path)
        is_bias = node.op == "Add" and node in noted and any(each.kind == "constant" for each in node.operands)
        for source in map(producer, node.operands):
            below[source] = common_path([below.get(source, path), path])
            if is_bias or (is_rescaling and node in biased):
                biased.add(source)


def _prepares_operand(node: Node) -> bool:
    is_weight = node.op == "DequantizeLinear" and all(each.kind == "constant" for each in node.operands)
    return is_weight or node.op == "DynamicQuantizeLinear"
