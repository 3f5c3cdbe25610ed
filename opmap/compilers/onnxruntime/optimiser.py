"""What ONNX Runtime removes before it partitions: constant expressions, duplicates, and operators with no effect."""

from collections import Counter
from collections.abc import Container, Hashable, Iterable
from typing import Any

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

_Content = tuple[Any, ...]  # the elements of a small constant


def predict_rewrites(source: OnnxGraph, kept: set[Node], shows_all: bool = False) -> Rewrites:
    """Predict what the optimiser folds, drops and merges. It is known not to have removed the operators in `kept`.

    An output is never merged away, but may replace its duplicate. That is assumed only if the compiled model
    `shows_all` its kernels, since a duplicate that it lacks could otherwise be in a region.
    """
    rules, sized = source.rules, _statically_shaped(source, kept)
    foldable = {n for n in source.operators if n not in kept and n.op not in COPIED and n.op not in rules.random}
    folded = {node for node in foldable if node.op in rules.shape_readers and sized.issuperset(node.operands)}
    found = Rewrites(constant_values(source, rules, folded), folded, copied=COPIED, keeps_unused=True)
    for node in [node for node in source.operators if node not in folded and node.op not in rules.random]:
        if node not in found.constant:
            _classify_varying(node, source, found, node in foldable)
        elif node in foldable and _has_known_operands(node, source, folded):
            folded.add(node)
    found.numbers = _number(source, found, set() if shows_all else set(source.outputs[MAIN]))
    return found


def _statically_shaped(source: OnnxGraph, kept: set[Node]) -> set[Node]:
    """Return the values whose shape ONNX Runtime knows before the model runs."""
    rules, sized = source.rules, set[Node]()
    for node in source:
        shape = node.type and node.type.shape
        if None not in shape if shape is not None else node.kind != "input" and sized.issuperset(node.operands):
            sized.add(node)
    # It infers fewer shapes than opmap. If it has left one Shape of a value or its duplicate, it has folded none.
    if unsized := {value for node in kept if node.op in rules.shape_readers for value in node.operands} & sized:
        numbers = ValueNumbers().number(source, rules)
        duplicates = {numbers[value] for value in unsized}
        return {value for value in sized if numbers[value] not in duplicates}
    return sized


def _has_known_operands(node: Node, source: OnnxGraph, folded: set[Node]) -> bool:
    """Whether every operand is folded, or is a constant that a caller cannot replace."""
    origins = map(producer, node.operands)
    return all(each in folded or (each.kind == "constant" and each not in source.overridable) for each in origins)


def _classify_varying(node: Node, source: OnnxGraph, found: Rewrites, may_be_dropped: bool) -> None:
    """Record whether an operator that is no constant computes only with shapes, and whether it has no effect."""
    origins = map(producer, node.operands)
    if node.op in source.rules.shape_readers or all(o in found.constant or o in found.of_shapes for o in origins):
        found.of_shapes.add(node)
    if may_be_dropped and (operand := _passed_on(node, source, found.folded)):
        for value in (node, source.results(node)[0]):
            found.identities[value] = found.identities.get(operand, operand)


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
    skipped: Iterable[Node] = (),
    doubted: Container[Node] = (),
) -> None:
    """Mark as removed each operator without a match whose absence has a plain reason.

    `skipped` are the conversions that some kernel does without. `doubted` operators stay unknown.
    """
    placed = [node for node, found in matches.items() if found.placements]
    twins = {rewrites.number(node): node for node in placed if node not in rewrites.identities}
    unused = [node for node in source.operators if not source.users(node) and node not in source.inlined]
    live = live_values([*source.outputs[MAIN], *placed, *unused], rewrites.needs)
    skipped_values = set(map(rewrites.number, skipped))

    def removed_late(node: Node, users: list[Node], is_needless: bool) -> str | None:
        if is_needless and node in rewrites.of_shapes:
            return "no kernel needs the size that it computes"
        is_bypassed = is_needless and node.op in CONVERSIONS and _need_no_data(users, matches)
        if is_bypassed or rewrites.number(node) in skipped_values:
            return "merged with another conversion, or moved"
        return None if node in live else DEAD

    for node in [node for node in reversed(source.operators) if node not in matches and node not in doubted]:
        users = [user for value in source.results(node) for user in source.users(value)]
        is_needless = node not in rewrites.folded and bool(users) and all(_does_without(matches.get(u)) for u in users)
        note = _removed_early(node, source, rewrites, is_needless)
        if not note and (twin := twins.get(rewrites.number(node))):
            matches[node] = _merged(twin, matches[twin])
        elif note := note or removed_late(node, users, is_needless):
            matches[node] = Match("inferred", note=note if node.operands else None)


def _does_without(user: Match | None) -> bool:
    """Whether a user certainly does not read an unmatched operand. A kernel shows its operands; a region does not."""
    return bool(user and (not user.placements or {unit.kind for unit in user.counterparts} == {"operator"}))


def _removed_early(node: Node, source: OnnxGraph, rewrites: Rewrites, is_needless: bool) -> str | None:
    """Return why an operator was removed before duplicates were merged, if it was."""
    if node in source.inlined:
        return "inlined"
    if node in source.unreachable:
        return "its branch is never taken"
    if node in rewrites.folded or (is_needless and node in rewrites.constant and node.op not in QUANTISERS):
        return FOLDED
    return "has no effect" if node in rewrites.identities else None


def _merged(twin: Node, kept: Match) -> Match:
    """A compiled model does not show which of two duplicates a region kept, so both count as its members."""
    placements = tuple(placement for placement in kept.placements if placement.region)
    units = tuple(unit for unit in kept.counterparts if unit.placement.region)
    return Match("inferred", placements, units, note=f"merged with its duplicate {twin.id}")


def _need_no_data(users: list[Node], matches: dict[Node, Match]) -> bool:
    return all(user.op == "Shape" or not matches[user].placements for user in users)


def _passed_on(node: Node, source: OnnxGraph, folded: Container[Node]) -> Node | None:
    """Return the operand that an operator returns unchanged, if it has no effect.

    Only values that the runtime has folded count. It does not know that one size of a partly known shape is 1.
    """
    data = node.operands[0]
    known = [value for value in node.operands if value.kind == "constant" or producer(value) in folded]
    contents = {value: source.contents[value] for value in known if value in source.contents}
    if node.op in _NEUTRAL:
        return _beside_neutral_element(node, contents)
    settings = [contents.get(value, (-1,)) for value in node.operands[1:]]
    if node.op == "Dropout":
        has_no_effect = _is_inference_dropout(node, source, contents)
    elif node.op in source.rules.annotations:  # a cast has an attribute, and does nothing only if both types are known
        has_no_effect = node.type == data.type and bool(node.type or not node.attrs)
    elif node.op == "Slice":
        has_no_effect = _slices_everything(settings)
    else:
        has_no_effect = node.op == "Expand" and bool(settings) and _expands_nothing(data, settings[0])
    return data if has_no_effect else None


def _beside_neutral_element(node: Node, contents: dict[Node, _Content]) -> Node | None:
    """Return the x of `x + 0`, `1 * x` and the like, unless broadcasting changes its type."""
    if len(node.operands) != 2:
        return None
    orders = [node.operands, node.operands[::-1]] if node.op in ("Add", "Mul") else [node.operands]
    for data, other in orders:
        if contents.get(other) == (_NEUTRAL[node.op],) and data.type in (node.type, None):
            return data
    return None


def _is_inference_dropout(node: Node, source: OnnxGraph, contents: dict[Node, _Content]) -> bool:
    """Whether a Dropout is not in training mode, and nothing reads its mask."""
    masks = source.results(node)[1:]
    is_training = len(node.operands) > 2 and contents.get(node.operands[2]) != (False,)
    return not is_training and not any(source.users(mask) or mask in source.outputs[mask.function] for mask in masks)


def _slices_everything(settings: list[_Content]) -> bool:
    """Whether a Slice goes from 0 to the end in steps of 1. An end that only equals the axis's size does not count."""
    if len(settings) < 2:
        return False
    starts, ends, *rest = map(set, settings)
    return (starts, ends) == ({0}, {_TO_THE_END}) and rest[1:] in ([], [{1}])


def _expands_nothing(data: Node, sizes: _Content) -> bool:
    if not data.type or len(shape := data.type.shape or ()) < len(sizes):
        return False
    return all(new in (1, old) for new, old in zip(sizes[::-1], shape[::-1], strict=False))


def _number(source: OnnxGraph, rewrites: Rewrites, outputs: set[Node]) -> dict[Node, int]:
    """Common subexpression elimination spares the copied operators and their users, and these `outputs`."""
    identities = rewrites.identities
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
