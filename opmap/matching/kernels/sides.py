"""Both graphs, indexed for the walk."""

from opmap.graph import Graph, Node
from opmap.graph.rules import Expansion

_STRIDE = 64  # leaves room in the order for the parts of an operator
EXIT = "return"
LEAVES = ("input", "constant")


class Side:
    """One graph's dataflow, without the operands of which only the type is read.

    `inputs` are those that both graphs have; any other is as good as a weight. Each of `outputs` gets a node in `exits`
    that reads it. If `merge`, a repeated computation is replaced by its first occurrence, as `merged` records.
    """

    def __init__(self, graph: Graph, inputs: set[Node], outputs: list[Node], merge: bool = False) -> None:
        self.rules = graph.rules
        self.exits = [Node("structure", EXIT, [output]) for output in outputs]
        self.nodes: list[Node] = []
        self.operands: dict[Node, list[Node]] = {}
        self.static: set[Node] = set()  # computed from weights alone
        self.merged: dict[Node, Node] = {}
        firsts: dict[object, Node] = {}
        for node in (*graph.nodes, *self.exits):
            operands = self._read_by(node)
            if merge and (node.kind in ("operator", "projection") or (node.kind == "constant" and node.op)):
                key = (node.function, node.op, node.type, *node.attrs.items(), *operands)
                if (first := firsts.setdefault(key, node)) is not node:
                    self.merged[node] = first
                    continue
            self.nodes.append(node)
            self.operands[node] = operands
            if node not in inputs and node.kind != "structure" and self.static.issuperset(operands):
                self.static.add(node)
        self.order = {node: index * _STRIDE for index, node in enumerate(self.nodes)}
        self.live = set(self.exits)
        self.readers: dict[Node, list[Node]] = {node: [] for node in self.nodes}
        for node in reversed(self.nodes):
            for operand in dict.fromkeys(self.operands[node]):
                self.readers[operand].append(node)
            if node in self.live:
                self.live.update(self.operands[node])
        self.owners: dict[Node, Node] = {}  # a part to the operator that it is a part of
        self.ways = dict(graph.rules.kernels.expansions)
        self._expansions: dict[Node, list[list[Node]]] = {}

    def _read_by(self, node: Node) -> list[Node]:
        unread, shapes = (
            self.rules.kernels.unread.get(node.op) if node.kind == "operator" else None,
            self.rules.shape_readers,
        )
        return [
            self.merged.get(operand, operand)
            for index, operand in enumerate(node.operands)
            if index != unread and operand.op not in shapes
        ]

    def is_weight(self, node: Node) -> bool:
        return node.kind in LEAVES and node in self.static

    def results(self, node: Node) -> list[Node]:
        """The values of a call: its projections, or else itself."""
        readers = self.readers.get(node)
        return readers if readers and readers[0].kind == "projection" else [node]

    def expansions(self, node: Node) -> list[list[Node]]:
        """The lists of parts that can take an operator's place. The last of each gives its first result."""
        ways = self.ways.get(node.op)
        if not ways or node in self.owners or node.kind != "operator":
            return []
        if node not in self._expansions:
            self._expansions[node] = [self._expand(node, way) for way in ways if self._applies(way, node)]
        return self._expansions[node]

    def _applies(self, way: Expansion, node: Node) -> bool:
        highest = max(index for _, taken in way.steps for index in (*taken, -1))
        return highest < len(self.operands[node]) and all(node.attrs.get(key, text) == text for key, text in way.when)

    def _expand(self, node: Node, way: Expansion) -> list[Node]:
        parts: list[Node] = []
        for name, taken in way.steps:
            part = Node(
                "operator", name, [parts[index] if index < 0 else self.operands[node][index] for index in taken]
            )
            self.operands[part], self.owners[part] = part.operands, node
            self.order[part] = self.order[node] - len(way.steps) + len(parts)
            if self.static.issuperset(part.operands):
                self.static.add(part)
            parts.append(part)
        return parts


def producer(value: Node) -> Node:
    """The call that a value is a result of."""
    while value.kind == "projection":
        value = value.operands[0]
    return value
