"""Either graph, indexed for the kernel matcher."""

from opmap.graph import LEAVES, Graph, Node
from opmap.graph.analyses import ValueNumbers, constant_values, expression, live_values
from opmap.matching.kernels.words import EXIT, Expansion, KernelRules

_STRIDE = 64  # leaves room in the order for the parts of an operator


class Dataflow:
    """One graph, without the operands of which only the type is read.

    `weights` are the inputs that the other graph lacks. Each of `outputs` gets a node in `exits` that uses it. If
    `merge`, a repeated computation is replaced by its first occurrence, as `merged` records.
    """

    def __init__(
        self, graph: Graph, kernels: KernelRules, weights: set[Node], outputs: list[Node], merge: bool = False
    ) -> None:
        self.rules, self._unread, self.expansion_rules = graph.rules, kernels.unread, kernels.expansions
        self.exits = [Node("structure", EXIT, [output]) for output in outputs]
        self.merged = _repeats(graph) if merge else {}
        self.nodes = [node for node in (*graph, *self.exits) if node not in self.merged]
        self._is_plain = not self.merged and self.rules.shape_readers.isdisjoint([node.op for node in graph.operators])
        self.operands = {node: self._read_by(node) for node in self.nodes}
        self.constant = constant_values(self.nodes, self.rules, weights, self.operands.__getitem__)
        self.live = live_values(self.exits, self.operands.__getitem__)
        self.order = {node: index * _STRIDE for index, node in enumerate(self.nodes)}
        self.users: dict[Node, list[Node]] = {node: [] for node in self.nodes}
        for node in reversed(self.nodes):
            for operand in dict.fromkeys(self.operands[node]):
                self.users[operand].append(node)
        self.operator_of: dict[Node, Node] = {}  # a part to the operator that it is a part of
        self._expansions: dict[Node, list[list[Node]]] = {}

    def _read_by(self, node: Node) -> list[Node]:
        unread = self._unread.get(node.op) if node.kind == "operator" else None
        if unread is None and self._is_plain:
            return node.operands
        read = (operand for index, operand in enumerate(node.operands) if index != unread)
        return [self.merged.get(operand, operand) for operand in read if operand.op not in self.rules.shape_readers]

    def is_weight(self, node: Node) -> bool:
        return node.kind in LEAVES and node in self.constant

    def results(self, node: Node) -> list[Node]:
        """The values of a call: its projections, or else itself."""
        users = self.users.get(node)
        return users if users and users[0].kind == "projection" else [node]

    def expansions(self, node: Node) -> list[list[Node]]:
        """The lists of parts that can take an operator's place. The last of each gives its first result."""
        rules = self.expansion_rules.get(node.op)
        if not rules or node in self.operator_of or node.kind != "operator":
            return []
        if node not in self._expansions:
            self._expansions[node] = [parts for rule in rules if (parts := self._expand(node, rule))]
        return self._expansions[node]

    def _expand(self, node: Node, rule: Expansion) -> list[Node]:
        """No parts if the operator has other attributes or fewer operands than the rule needs."""
        if any(node.attrs.get(key, "True") != text for key, text in rule.when):
            return []
        values, parts = {str(index): operand for index, operand in enumerate(self.operands[node])}, []
        for at, (result, op, operands) in enumerate(rule.steps, -len(rule.steps)):
            if not values.keys() >= {*operands}:
                return []
            part = values[result] = Node("operator", op, [values[name] for name in operands])
            self.operands[part], self.operator_of[part], self.order[part] = part.operands, node, self.order[node] + at
            if self.constant.issuperset(part.operands):
                self.constant.add(part)
            parts.append(part)
        return parts


def _repeats(graph: Graph) -> dict[Node, Node]:
    """Each value that repeats an earlier one of its function, to the first of them."""
    nodes = [node for node in graph if node.kind not in ("opaque", "structure")]
    numbers = ValueNumbers().number(nodes, graph.rules, lambda node: (node.function, expression(node)))
    firsts = {numbers[node]: node for node in reversed(nodes)}
    return {node: firsts[number] for node, number in numbers.items() if firsts[number] is not node}
