"""What ONNX Runtime removes before it partitions: constant expressions, duplicates, and operators with no effect."""

from collections import Counter
from collections.abc import Container, Hashable

from opmap.compilers.onnxruntime.fusions import CONVERSIONS, QUANTISERS
from opmap.formats.onnx.graph import MAIN, OnnxGraph
from opmap.graph import Node
from opmap.graph.analyses import ValueNumbers, constant_values, expression, live_values, producer
from opmap.mapping import DEAD, FOLDED, Match
from opmap.matching.boundary.anchors import Anchors
from opmap.matching.boundary.claims import Rewrites

COPIED = frozenset(["DequantizeLinear"])  # for each user, and never folded
_NEUTRAL = {"Add": 0, "Div": 1, "Mul": 1, "Sub": 0}
_TO_THE_END = 2**63 - 1
MOST_SHARED = 8  # elements of a constant that is merged with equal ones


def predict_rewrites(source: OnnxGraph, kept: set[Node]) -> Rewrites:
    """`kept` holds the source operators that the partitioned graph is known to have."""
    rules, sized = source.rules, set[Node]()  # values whose shape is known before the model runs
    for node in source:
        shape = node.type and node.type.shape
        if None not in shape if shape is not None else node.kind != "input" and sized.issuperset(node.operands):
            sized.add(node)
    # ONNX Runtime infers fewer shapes. If it has left one Shape of a value or its duplicate, it has folded none.
    if unsized := {value for node in kept if node.op in rules.shape_readers for value in node.operands} & sized:
        numbers = ValueNumbers().number(source, rules)
        duplicates = {numbers[value] for value in unsized}
        sized = {value for value in sized if numbers[value] not in duplicates}
    foldable = {n for n in source.operators if n not in kept and n.op not in COPIED and n.op not in rules.random}
    folded = {node for node in foldable if node.op in rules.shape_readers and sized.issuperset(node.operands)}
    found = Rewrites(constant_values(source, rules, folded), folded, copied=COPIED, keeps_unused=True)
    for node in [node for node in source.operators if node not in folded and node.op not in rules.random]:
        origins = [producer(operand) for operand in node.operands]
        if node in found.constant:
            are_known = all(o in folded or (o.kind == "constant" and o not in source.overridable) for o in origins)
            if are_known and node in foldable:
                folded.add(node)
            continue
        if node.op in rules.shape_readers or all(o in found.constant or o in found.of_shapes for o in origins):
            found.of_shapes.add(node)
        if node in foldable and (operand := _passed_on(node, source, folded)):
            for value in (node, source.results(node)[0]):
                found.identities[value] = found.identities.get(operand, operand)
    found.numbers = _number(source, found)
    return found


def fixed_reshapes(anchors: Anchors, rewrites: Rewrites) -> set[Node]:
    """The Reshapes whose computed shape the optimiser has replaced by a constant, with 0 or -1 for the open sizes.

    A host operator shows it. A region does not, so there the result must be static, or have one open size, from a
    Concat that nothing else uses.
    """
    source, found = anchors.source, set()
    shown = set(anchors.values.values())
    uses = Counter(
        rewrites.number(value) for node in source.operators for value in node.operands if value.op == "Concat"
    )
    for node in source.operators:
        if node.op != "Reshape" or len(node.operands) != 2 or (shape := node.operands[1]) not in rewrites.of_shapes:
            continue
        if node in anchors.on_host:
            kernels = anchors.hosts.get(node, [])
            is_fixed = any(value.kind == "constant" for kernel in kernels for value in kernel.operands[1:])
        else:
            open_sizes = [value.type and value.type.shape for value in shape.operands if value not in rewrites.constant]
            is_static = node.type and node.type.shape is not None and None not in node.type.shape
            is_plain = open_sizes == [(1,)] and uses[rewrites.number(shape)] == 1
            is_fixed = bool(is_static or is_plain) and shape not in shown
        if is_fixed:
            found.add(node)
    return found


def remove_absent(
    source: OnnxGraph,
    matches: dict[Node, Match],
    rewrites: Rewrites,
    skipped: Container[Node] = (),
    doubted: Container[Node] = (),
) -> None:
    """Mark as removed each operator without a match whose absence has a plain reason.

    `skipped` are the conversions that some kernel does without. `doubted` operators stay unknown.
    """
    placed = [node for node, found in matches.items() if found.placements]
    twins = {rewrites.number(node): node for node in placed if node not in rewrites.identities}
    unused = [node for node in source.operators if not source.users(node) and node not in source.inlined]
    live = live_values([*source.outputs[MAIN], *placed, *unused], rewrites.needs)

    def is_done_without(user: Node) -> bool:
        """A kernel shows all that it reads. A region or a name alone does not."""
        found = matches.get(user)
        return bool(found and (not found.placements or {unit.kind for unit in found.counterparts} == {"operator"}))

    for node in [node for node in reversed(source.operators) if node not in matches and node not in doubted]:
        users = [user for value in source.results(node) for user in source.users(value)]
        is_needless = node not in rewrites.folded and bool(users) and all(map(is_done_without, users))
        if node in source.inlined:
            note = "inlined"
        elif node in source.unreachable:
            note = "its branch is never taken"
        elif node in rewrites.folded or (is_needless and node in rewrites.constant and node.op not in QUANTISERS):
            note = FOLDED
        elif node in rewrites.identities:
            note = "has no effect"
        elif twin := twins.get(rewrites.number(node)):
            matches[node] = _merged(twin, matches[twin])
            continue
        elif is_needless and node in rewrites.of_shapes:
            note = "no kernel needs the size that it computes"
        elif node in skipped or (is_needless and node.op in CONVERSIONS and _need_no_data(users, matches)):
            note = "merged with another conversion, or moved"
        elif node not in live:
            note = DEAD
        else:
            continue
        matches[node] = Match("inferred", note=note if node.operands else None)


def _merged(twin: Node, kept: Match) -> Match:
    """A compiled model does not show which of two duplicates a region kept, so both count as its members."""
    placements = tuple(placement for placement in kept.placements if placement.region)
    units = tuple(unit for unit in kept.counterparts if unit.placement.region)
    return Match("inferred", placements, units, note=f"merged with its duplicate {twin.id}")


def _need_no_data(users: list[Node], matches: dict[Node, Match]) -> bool:
    return all(user.op == "Shape" or not matches[user].placements for user in users)


def _passed_on(node: Node, source: OnnxGraph, folded: Container[Node]) -> Node | None:
    """The operand that an operator with no effect returns.

    Only values that the runtime has folded count. It does not know that one size of a partly known shape is 1.
    """
    data = node.operands[0]
    known = [value for value in node.operands if value.kind == "constant" or producer(value) in folded]
    contents = {value: source.contents[value] for value in known if value in source.contents}
    if node.op == "Dropout":
        masks = source.results(node)[1:]
        is_training = len(node.operands) > 2 and contents.get(node.operands[2]) != (False,)
        return None if is_training or any(source.users(m) or m in source.outputs[m.function] for m in masks) else data
    if node.op in source.rules.annotations:  # a cast has an attribute, and does nothing only if both types are known
        return data if node.type == data.type and (node.type or not node.attrs) else None
    if node.op in _NEUTRAL and len(node.operands) == 2:
        for data, other in (node.operands, node.operands[::-1])[: 2 if node.op in ("Add", "Mul") else 1]:
            if contents.get(other) == (_NEUTRAL[node.op],) and data.type in (node.type, None):
                return data
    settings = [contents.get(value, (-1,)) for value in node.operands[1:]]
    if node.op == "Slice" and len(settings) > 1:  # bounds that only happen to be the axis's own do not count
        starts, ends, *rest = map(set, settings)
        return data if (starts, ends) == ({0}, {_TO_THE_END}) and rest[1:] in ([], [{1}]) else None
    if node.op == "Expand" and settings and data.type and len(shape := data.type.shape or ()) >= len(settings[0]):
        return data if all(new in (1, old) for new, old in zip(settings[0][::-1], shape[::-1], strict=False)) else None
    return None


def _number(source: OnnxGraph, rewrites: Rewrites) -> dict[Node, int]:
    """Common subexpression elimination spares the graph's outputs, and the copied operators and their users."""
    outputs, identities = set(source.outputs[MAIN]), rewrites.identities
    # Equal small constants are shared, however they were computed.
    small = [node for node, content in source.contents.items() if len(content) <= MOST_SHARED]
    shared = {node for node in small if node.kind == "constant" or node in rewrites.folded}

    def label(node: Node) -> Hashable:
        if node in shared:
            return node.type, source.contents[node]
        is_spared = node in outputs or any(other.op in COPIED for other in (node, *node.operands))
        return node if is_spared and node.kind != "constant" else expression(node)

    def operands(node: Node) -> list[Node]:
        return [] if node in shared else [identities.get(value, value) for value in node.operands]

    numbers = ValueNumbers().number(source, source.rules, label, operands)
    return numbers | {node: numbers[value] for node, value in identities.items()}
