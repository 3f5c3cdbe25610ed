"""The members of each kernel: the source operators between the origins of its operands and those of its results."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from networkx.utils import UnionFind

from opmap.compilers.onnxruntime.fusions import CONVERSIONS, QUANTISERS, fusion, may_hold
from opmap.compilers.onnxruntime.optimiser import COPIED
from opmap.compilers.onnxruntime.tracing.origins import Origins
from opmap.graph import Node
from opmap.graph.analyses import producer

_MOST_MEMBERS = 500  # far above any fusion; it keeps the work linear


@dataclass(slots=True)
class Trace:
    """The source operators that a kernel stands for. Kernels share a trace if the source lacks the tensors between."""

    kernels: list[Node]
    helpers: list[Node]  # those between them that only convert
    is_exact: bool  # whether names settle all their operands and results
    members: list[Node] = field(default_factory=list)
    skipped: list[Node] = field(default_factory=list)  # conversions and operators with no effect, which are gone
    strays: list[Node] = field(default_factory=list)  # operators or inputs in the way that no rewrite accounts for


def trace_kernels(origins: Origins) -> Iterator[Trace]:
    for units in _clusters(origins):
        if all(unit.kind == "operator" for unit in units):
            yield _Walk(origins, units).run()


def _clusters(origins: Origins) -> list[list[Node]]:
    """Group the kernels and regions: each is alone, unless it has a result without an origin and joins its users.

    A kernel that only adds a result to those with an origin stays alone, as EmbedLayerNormalization with its mask does.
    """
    graph = origins.optimised
    joined: UnionFind[Node] = UnionFind()
    units = [node for node in graph if node.kind in ("operator", "opaque") and node not in graph.inlined]
    for unit in units:
        for maker in [
            producer(value) for value in unit.operands if value not in origins and value not in origins.constant
        ]:
            has_none = maker.kind == "operator" and not any(result in origins for result in graph.results(maker))
            if has_none or maker.kind == "opaque":
                joined.union(unit, maker)
    clusters: dict[Node, list[Node]] = {}
    for unit in units:
        clusters.setdefault(joined[unit] if unit in joined.parents else unit, []).append(unit)
    return list(clusters.values())


class _Walk:
    """Walks the source from the origins of some kernels' results back to the origins of their operands."""

    def __init__(self, origins: Origins, units: list[Node]) -> None:
        self.origins, self.rewrites = origins, origins.rewrites
        made = dict.fromkeys(value for unit in units for value in origins.optimised.results(unit))
        read = [value for unit in units for value in unit.operands if value.kind != "constant" and value not in made]
        self.given = [origins[value] for value in read if value in origins]
        folded = [value.tensor for unit in units for value in unit.operands if value.kind == "constant"]
        self.given += filter(None, map(origins.names.value, folded))
        self.numbers = set(map(self.rewrites.number, self.given))
        self.bases = set(map(origins.base, self.given))
        self.results = [origins[value] for value in made if value in origins]
        self.last = set(map(producer, self.results))
        self.roots = {origins.roots[unit]: None for unit in units if unit in origins.roots}
        kernels = {unit: None for unit in units if not origins.is_helper(unit)} or {units[-1]: None}
        is_exact = origins.named.issuperset([value for value in made if value.tensor] + read)
        self.trace = Trace(list(kernels), [unit for unit in units if unit not in kernels], is_exact)
        self.op = self.trace.kernels[0].op
        # A kernel without a known pattern holds whatever no other kernel has, unless the source has it as it is.
        self.is_open = fusion(self.op) is None and not any(root.op == self.op for root in self.roots)

    def run(self) -> Trace:
        trace, seen = self.trace, set[Node]()
        pending = [*self.results, *self.roots]
        while pending:
            value = pending.pop()
            node = producer(value)
            if node in seen or node.kind == "constant" or (node not in self.roots and self._is_given(value)):
                continue
            seen.add(node)
            kept = self._classify(node) if len(seen) <= _MOST_MEMBERS else trace.strays
            if kept is not None:
                kept.append(node)
            if kept is trace.skipped:
                pending += [self.origins.converted(node) or node.operands[0]] if node.operands else []
            elif kept is trace.members and node.op not in self.origins.source.rules.shape_readers:
                pending += node.operands
        return trace

    def _is_given(self, value: Node) -> bool:
        """A kernel may also read a later conversion of the value."""
        number = self.rewrites.number(value)
        return number in self.numbers or number in self.bases

    def _classify(self, node: Node) -> list[Node] | None:
        """Return the trace's list for a node that the walk meets: members, skipped or strays. None ignores it."""
        trace = self.trace
        if node in self.roots and node.op == self.op:
            return trace.members
        if node.kind != "operator":
            return None if self.is_open else trace.strays
        holds = self.is_open or (fusion(self.op) is not None and may_hold(self.op, node.op))
        if self._is_computed_elsewhere(node, holds):
            return None
        is_second_quantiser = {self.op, node.op} <= QUANTISERS  # a second pair of them is dropped
        if node in self.rewrites.identities or node.op == "Identity" or is_second_quantiser:
            return trace.skipped
        if (self.op, node.op) == ("Reshape", "Transpose") and _moves_data(node):
            return trace.skipped
        if len(trace.kernels) > 1:  # the parts of one expanded function
            holds = node.op not in CONVERSIONS and not trace.members
        if holds or node.op in CONVERSIONS:
            return trace.members if holds else trace.skipped
        if self._went_with_its_quantiser(node):
            return trace.skipped
        return None if self._may_be_merged(node) else trace.strays

    def _went_with_its_quantiser(self, node: Node) -> bool:
        """Whether it is a Clip or Relu that went into the QuantizeLinear after it, which then had no effect."""
        if not may_hold("QuantizeLinear", node.op) or node in self.origins.taken or node in self.last:
            return False
        while len(users := self.origins.source.users(node)) == 1 and (node := next(iter(users))).op in CONVERSIONS:
            if node.op == "QuantizeLinear":
                return node not in self.origins.taken
        return False

    def _is_computed_elsewhere(self, node: Node, can_hold: bool) -> bool:
        """Whether an operator on the way belongs to another kernel, or is arithmetic on constants and shapes.

        Such arithmetic may have been folded, or be done in another way. Only that on float weights can be a member.
        """
        rewrites = self.rewrites
        if node in self.last or node in self.roots:
            return False
        is_taken = node in self.origins.taken and node.op not in COPIED
        if node not in rewrites.constant and node not in rewrites.of_shapes:
            return self.is_open and is_taken
        is_float = node.op in COPIED or (node.type and "float" in node.type.dtype)
        return is_taken or node in rewrites.folded or not is_float or not (can_hold or node.op in CONVERSIONS)

    def _may_be_merged(self, node: Node) -> bool:
        """Whether an operator looks like the producer of one of the kernel's operands, and so may be its duplicate."""
        if node in self.origins.taken or node in self.last:
            return False
        looks = self.origins.looks
        return any(looks[node] == looks[producer(value)] for value in self.given[:_MOST_MEMBERS])


def _moves_data(transpose: Node) -> bool:
    """Whether a Transpose reorders axes that are longer than 1, which a Reshape cannot do."""
    shape = transpose.operands[0].type and transpose.operands[0].type.shape
    if not shape:
        return False
    order = [int(axis) for axis in re.findall(r"\d+", transpose.attrs.get("perm", ""))] or range(len(shape))[::-1]
    long_axes = [axis for axis in order if axis < len(shape) and (shape[axis] or 1) > 1]
    return long_axes != sorted(long_axes)
