"""What ONNX Runtime removes before it partitions: constant expressions, duplicates, and operators with no effect."""

from collections.abc import Hashable

from opmap.graph import Graph, Node
from opmap.graph.analyses import ValueNumbers, constant_values, expression, producer
from opmap.matching.boundary.claims import Rewrites

COPIED = frozenset(["DequantizeLinear"])  # for each user, and never folded


def predict_rewrites(source: Graph, kept: set[Node]) -> Rewrites:
    """`kept` holds the source operators that the partitioned graph is known to have."""
    rules, sized = source.rules, set[Node]()  # values whose shape is known before the model runs
    for node in source:
        shape = node.type and node.type.shape
        if None not in shape if shape is not None else node.kind != "input" and sized.issuperset(node.operands):
            sized.add(node)
    foldable = {n for n in source.operators if n not in kept and n.op not in COPIED and n.op not in rules.random}
    folded = {node for node in foldable if node.op in rules.shape_readers and sized.issuperset(node.operands)}
    found = Rewrites(constant_values(source, rules, folded), folded, copied=COPIED, keeps_unused=True)
    for node in [node for node in source.operators if node in foldable and node not in folded]:
        origins = [producer(operand) for operand in node.operands]
        if node in found.constant:
            if all(o in folded or (o.kind == "constant" and o not in source.overridable) for o in origins):
                folded.add(node)
        elif node.op in rules.shape_readers or all(o in found.constant or o in found.of_shapes for o in origins):
            found.of_shapes.add(node)
        # A cast has an attribute, and does nothing only if both types are known.
        elif node.op in rules.annotations and node.type == node.operands[0].type and (node.type or not node.attrs):
            found.identities[node] = found.identities.get(node.operands[0], node.operands[0])
    found.numbers = _number(source, found.identities)
    return found


def _number(source: Graph, identities: dict[Node, Node]) -> dict[Node, int]:
    """Common subexpression elimination spares the graph's outputs, and the copied operators and their users."""
    outputs = {value for values in source.outputs.values() for value in values}

    def label(node: Node) -> Hashable:
        is_spared = node in outputs or any(other.op in COPIED for other in (node, *node.operands))
        return node if is_spared and node.kind != "constant" else expression(node)

    numbers = ValueNumbers().number(source, source.rules, label, lambda n: [identities.get(o, o) for o in n.operands])
    return numbers | {node: numbers[value] for node, value in identities.items()}
