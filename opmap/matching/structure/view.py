"""A graph as matching sees it: without the markers and the packing that stand between real operators."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import cached_property

from opmap.graph import Graph, Node
from opmap.graph.analyses import constant_values, post_order

# A value that crossed a region's boundary packed with others, to the steps on its way, of which the last reads it.
Packing = Mapping[Node, Sequence[Node]]
Label = Callable[["View", Node], Hashable]  # what two nodes must share to be candidates for a pair


class View:
    def __init__(self, graph: Graph, bound: Collection[Node], packing: Packing) -> None:
        self.graph, self.rules, self.bound = graph, graph.rules, bound
        self.markers = [node for node in graph.operators if node.op in graph.rules.annotations and node.operands]
        self.through = {node: node.operands[0] for node in self.markers}  # each skipped node's real value
        self.through.update({value: steps[-1].operands[0] for value, steps in packing.items()})
        self.packing = set(packing).union(*packing.values())
        self.rewired: dict[Node, list[Node]] = {}
        if self.through or any(node.kind == "projection" for node in graph):
            for node in graph:
                if node in self.through:
                    self.through[node] = self.through.get(self.through[node], self.through[node])
                elif (operands := self._real(node.operands)) != node.operands:
                    self.rewired[node] = operands
        self.outputs = {name: self._real(nodes) for name, nodes in graph.outputs.items()}

    def _real(self, values: list[Node]) -> list[Node]:
        """All results of one operator in a row are that operator: a region takes a tuple apart and rebuilds it."""
        real: list[Node] = []
        whole, following = None, 0
        for value in values:
            value = self.through.get(value, value)
            owner = value.operands[0] if value.kind == "projection" else None
            if owner and owner is whole and value.op == str(following):
                real[-1], following = owner, following + 1
            else:
                real.append(value)
                whole, following = owner if value.op == "0" else None, 1
        return real

    def operands(self, node: Node) -> list[Node]:
        return self.rewired.get(node, node.operands)

    def varying(self, node: Node) -> list[Node]:
        """The operands that depend on the model's input."""
        return [operand for operand in self.operands(node) if operand not in self.constant]

    def family(self, node: Node) -> str:
        return self.rules.aliases.get(node.op, node.op)

    def is_typed(self) -> bool:
        """Whether the file shows all types. Without that, it still shows those of the values that functions take."""
        untyped = {node for node in self.graph.operators if node.type is None and node not in self.through}
        untyped.difference_update(node.operands[0] for node in self.graph if node.kind == "projection")
        return 100 * len(untyped) <= len(self.graph.operators)

    @cached_property
    def constant(self) -> set[Node]:
        """The values that are known before the model runs, so that a compiler may fold them."""
        shapes = [node for node in self.graph.operators if node.op in self.rules.shape_readers]
        return constant_values(self.graph, self.rules, [*self.bound, *shapes], self.operands)

    def post_order(self, roots: list[Node], within: Collection[Node]) -> list[Node]:
        """Depth first, operands in order. Unlike a file's order, partitioning does not change it."""
        order = post_order(roots, lambda node: self.operands(node) if node in within else ())
        return [node for node in order if node in within]

    def stable_label(self, node: Node, use_types: bool) -> Hashable:
        """Return a key made of those properties of a node that no known rewrite changes."""
        if node.kind == "projection":
            return node.op, self.family(self.operands(node)[0]), node in self.constant
        attrs = [item for item in node.attrs.items() if item[0] not in self.rules.volatile]
        elements = node.type.elements if use_types and node.type else None
        return self.family(node), len(self.varying(node)), elements, *attrs

    def exact_label(self, node: Node) -> Hashable:
        literals = [operand.op for operand in self.operands(node) if operand.kind == "constant" and operand.op]
        return node.op, *node.attrs.items(), *literals
