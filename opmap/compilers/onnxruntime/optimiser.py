"""What ONNX Runtime removes before it partitions: constant expressions, duplicates, and operators with no effect."""

from collections.abc import Container, Hashable

from opmap.compilers.onnxruntime.fusions import CONVERSIONS, QUANTISERS
from opmap.formats.onnx.graph import OnnxGraph
from opmap.graph import Node
from opmap.graph.analyses import ValueNumbers, constant_values, expression, live_values, producer
from opmap.matching.boundary.claims import Rewrites
from opmap.matching.mapping import DEAD, Match

COPIED = frozenset(["DequantizeLinear"])  # for each user, and never folded
_NEUTRAL = {"Add": 0, "Div": 1, "Mul": 1, "Sub": 0}


def predict_rewrites(source: OnnxGraph, kept: set[Node]) -> Rewrites:
    """`kept` holds the source operators that the partitioned graph is known to have."""
    rules, sized = source.rules, set[Node]()  # values whose shape is known before the model runs
    for node in source:
        shape = node.type and node.type.shape
        if None not in shape if shape is not None else node.kind != "input" and sized.issuperset(node.operands):
            sized.add(node)
    foldable = {n for n in source.operators if n not in kept and n.op not in COPIED and n.op not in rules.random}
    folded = {node for node in foldable if node.op in rules.shape_readers and sized.issuperset(node.operands)}
    found = Rewrites(constant_values(source, rules, folded), folded, copied=COPIED, keeps_unused=True)
    for node in [node for node in source.operators if node not in folded and node.op not in rules.random]:
        origins = [producer(operand) for operand in node.operands]
        if node in found.constant:
            are_known = all(o in folded or (o.kind == "constant" and o not in source.overridable) for o in origins)
            if are_known and node in foldable:
                folded.add(node)
        elif node.op in rules.shape_readers or all(o in found.constant or o in found.of_shapes for o in origins):
            found.of_shapes.add(node)
        elif node in foldable and (operand := _passed_on(node, source)):
            found.identities[node] = found.identities.get(operand, operand)
    found.numbers = _number(source, found.identities)
    return found


def remove_absent(
    source: OnnxGraph,
    matches: dict[Node, Match],
    rewrites: Rewrites,
    skipped: Container[Node] | None = None,
    doubted: Container[Node] = (),
) -> None:
    """Mark as removed each operator without a match whose absence has a plain reason.

    `skipped`, the conversions that some kernel does without, is given only if all kernels are known. `doubted`
    operators stay unknown.
    """
    placed = [node for node, found in matches.items() if found.placements]
    twins = {rewrites.number(node): node for node in placed if node not in rewrites.identities}
    unused = [node for node in source.operators if not source.users(node) and node not in source.inlined]
    live = live_values([*source.outputs["main"], *placed, *unused])

    def needs_no_data(user: Node) -> bool:
        return user.op in source.rules.shape_readers or not matches[user].placements

    for node in reversed(source.operators):
        if node in matches or node in doubted:
            continue
        users = [user for value in source.results(node) for user in source.users(value)]
        is_needless = skipped is not None and bool(users) and all(user in matches for user in users)
        if node in source.inlined:
            note = "inlined"
        elif node in source.unreachable:
            note = "its branch is never taken"
        elif node in rewrites.folded or (node in rewrites.constant and node.op not in QUANTISERS and is_needless):
            note = "folded into a constant"
        elif node in rewrites.identities:
            note = "has no effect"
        elif twin := twins.get(rewrites.number(node)):
            note = f"merged with its duplicate {twin.id}"
        elif node in (skipped or ()) or (is_needless and node.op in CONVERSIONS and all(map(needs_no_data, users))):
            note = "merged with another conversion, or moved"
        elif node in rewrites.of_shapes and is_needless:
            note = "no kernel needs the size that it computes"
        elif node not in live:
            note = DEAD
        else:
            continue
        matches[node] = Match("inferred", note=note if node.operands else None)


def _passed_on(node: Node, source: OnnxGraph) -> Node | None:
    """The operand that an operator with no effect returns."""
    if node.op in source.rules.annotations:  # a cast has an attribute, and does nothing only if both types are known
        return node.operands[0] if node.type == node.operands[0].type and (node.type or not node.attrs) else None
    if node.op in _NEUTRAL and len(node.operands) == 2:
        for data, other in (node.operands, node.operands[::-1])[: 2 if node.op in ("Add", "Mul") else 1]:
            if source.contents.get(other) in ((), (_NEUTRAL[node.op],)) and data.type in (node.type, None):
                return data
    if node.op in ("Expand", "Slice") and node.type and node.type == node.operands[0].type:
        is_forwards = len(node.operands) < 5 or set(source.contents.get(node.operands[4], (0,))) == {1}
        is_sized = node.type.elements is not None or (node.symbols and node.symbols == node.operands[0].symbols)
        if is_forwards and is_sized and "f(" not in str(node.symbols):
            return node.operands[0]
    return None


def _number(source: OnnxGraph, identities: dict[Node, Node]) -> dict[Node, int]:
    """Common subexpression elimination spares the graph's outputs, and the copied operators and their users."""
    outputs = {value for values in source.outputs.values() for value in values}

    def label(node: Node) -> Hashable:
        is_spared = node in outputs or any(other.op in COPIED for other in (node, *node.operands))
        if node in source.contents and not is_spared:  # small constants are shared, however they were computed
            return node.type, source.contents[node]
        return node if is_spared and node.kind != "constant" else expression(node)

    def operands(node: Node) -> list[Node]:
        return [] if node in source.contents else [identities.get(value, value) for value in node.operands]

    numbers = ValueNumbers().number(source, source.rules, label, operands)
    return numbers | {node: numbers[value] for node, value in identities.items()}
