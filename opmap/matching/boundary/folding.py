"""What a compiler removes before it partitions: constant expressions, duplicates, and operators with no effect."""

from collections.abc import Hashable

from opmap.graph import Graph, Node
from opmap.matching.boundary.anchors import producer
from opmap.matching.mapping import DEAD, Mapping, Match


class Folding:
    """`kept` holds the source operators that the partitioned graph is known to have."""

    def __init__(self, source: Graph, kept: set[Node]) -> None:
        self.folded: set[Node] = set()
        self.unfolded: set[Node] = set()  # on constants only, and yet left in the graph
        self.of_shapes: set[Node] = set()  # on constants and shapes only
        self.idle: set[Node] = set()
        self._numbers: dict[Node, int] = {}
        self._folds = bool(source.rules.shape_readers)
        rules = source.rules
        fixed: set[Node] = set()  # values whose shape is known before the model runs
        for node in source.nodes:
            shape = node.type and node.type.shape
            if None not in shape if shape is not None else node.kind != "input" and fixed.issuperset(node.operands):
                fixed.add(node)
            if node.kind != "operator":
                continue
            origins = [producer(operand) for operand in node.operands]
            may_fold = self._folds and node not in kept and node.op not in rules.duplicable
            if node.op in rules.random:
                continue
            if node.op in rules.shape_readers and may_fold:
                (self.folded if fixed.issuperset(node.operands) else self.of_shapes).add(node)
            elif all(self.is_static(origin) for origin in origins):
                is_known = self.unfolded.isdisjoint(origins) and source.overridable.isdisjoint(origins)
                (self.folded if may_fold and is_known else self.unfolded).add(node)
            elif may_fold and all(self.is_static(origin) or origin in self.of_shapes for origin in origins):
                self.of_shapes.add(node)
            elif node.op in rules.annotations and node not in kept and _has_operands_type(node):
                self.idle.add(node)
        if self._folds:
            self._number(source)

    def is_static(self, node: Node) -> bool:
        return node.kind == "constant" or node in self.folded or node in self.unfolded

    def number(self, value: Node) -> int:
        """The same for values that are computed in the same way, if the compiler merges those."""
        return self._numbers.get(value) or -id(value)

    def _number(self, source: Graph) -> None:
        numbers: dict[Hashable, int] = {}
        distinct = source.rules.duplicable | source.rules.random
        outputs = {value for values in source.outputs.values() for value in values}
        for node in source.nodes:
            key: Hashable = node
            if node in self.idle:
                self._numbers[node] = self.number(node.operands[0])
                continue
            if node.kind == "constant":
                key = (node.op, node.type) if node.op else node
            elif not (node.kind == "input" or node.op in distinct or node in outputs or _reads(node, distinct)):
                key = node.op, node.type, *node.attrs.items(), *map(self.number, node.operands)
            self._numbers[node] = numbers.setdefault(key, len(numbers) + 1)

    def remove(self, mapping: Mapping, barred: set[Node]) -> None:
        """Mark as removed what no region or host operator claimed, wherever the reason is plain."""
        source, matches = mapping.source, mapping.matches
        placed = {self.number(n): n for n, match in matches.items() if match.placements and n not in self.idle}
        needed = {value for values in source.outputs.values() for value in values}
        read = {operand for node in source.nodes for operand in node.operands}
        for node in reversed(source):
            is_unused = source.rules.keeps_unused and node not in read and node.kind == "operator"
            if node.kind == "operator" and node not in matches and node not in barred:
                if node in self.folded:
                    matches[node] = Match("inferred", note="folded into a constant" if node.operands else None)
                elif node in self.idle:
                    matches[node] = Match("inferred", note="has no effect")
                elif twin := placed.get(self.number(node)):
                    # Inside a region, nothing tells which of the two was kept.
                    regions = [unit for unit in matches[twin].counterparts if unit.kind == "opaque"]
                    matches[node] = Match.onto("inferred", *regions)
                    matches[node].note = f"merged with its duplicate {twin.id}"
                elif node not in needed and not is_unused and (node.tensor or node.operands):
                    matches[node] = Match("inferred", note=DEAD)
            match = matches.get(node)
            if (node in needed or is_unused or (match and match.placements)) and node not in self.folded:
                needed.update(node.operands)


def _reads(node: Node, ops: frozenset[str]) -> bool:
    return any(operand.op in ops for operand in node.operands)


def _has_operands_type(node: Node) -> bool:
    """A cast has an attribute, and does nothing only if both types are known."""
    return node.type == node.operands[0].type and (node.type is not None or not node.attrs)
