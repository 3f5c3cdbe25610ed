"""Finds the source's value or operator for each value and host operator of a partitioned graph.

Most are paired by name. Where names are empty, repeated or changed, pairs are propagated along the dataflow.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import pairwise

from opmap.graph import Graph, Node
from opmap.graph.analyses import grouped, producer

_Key = Callable[[Node], Hashable]
_Class = tuple[list[Node], list[Node]]  # source operators, and partitioned ones that look the same
_SEARCH_STEPS = 50  # for each node, which keeps the search for dependencies linear


class Anchors:
    """The pairs that were found. An anchor is a partitioned value whose source value is known."""

    def __init__(self, source: Graph, partitioned: Graph) -> None:
        self.source, self.partitioned = source, partitioned
        self.values: dict[Node, Node] = {}  # partitioned to source; no constants
        self.hosts: dict[Node, list[Node]] = {}  # source operators to their counterparts
        self.origins: dict[Node, Node] = {}  # the reverse
        self.lookalikes: list[_Class] = []  # host operators that nothing tells apart, and what they may be
        self.inserted: list[Node] = []
        self.unmatched: list[Node] = []  # host operators like no source operator
        self.named = grouped([node for node in source if _is_value(node)], lambda node: node.tensor)
        self._pending: list[Node] = []
        self._source_position = {node: index for index, node in enumerate(source)}
        self._steps = _SEARCH_STEPS * len(source)
        self._find()
        # The source operators that are on the host, or may be.
        self.on_host = {*self.hosts, *[node for sources, _ in self.lookalikes for node in sources]}

    def results(self, operator: Node) -> list[Node]:
        return (self.source if operator in self._source_position else self.partitioned).results(operator)

    def _find(self) -> None:
        """Match from the strongest evidence to the weakest."""
        self._anchor_unique_names()
        self._anchor_interface()
        keys: list[_Key] = [self._by_name, self._by_results, self._by_everything]
        for key in keys:
            self._pair_unique(self._classes(key))
        self._propagate()
        # Only a compiler that invents no operators can be followed by their types alone.
        keys = [self._by_everything, self._by_results]
        if not self.source.rules.insertable:
            keys.append(self._by_types)
        for key in keys:
            self._pair_chains(key)
        self._step_over_insertions()
        self._group_the_rest([*keys, self._by_kind] if self.source.rules.insertable else keys)

    def _anchor_unique_names(self) -> None:
        for value in self.partitioned:
            if _is_value(value) and len(same := self.named.get(value.tensor, [])) == 1:
                self._anchor(value, same[0])

    def _anchor_interface(self) -> None:
        """Pair each function's inputs and outputs by position, where both graphs have equally many."""
        sides = (self.source.inputs, self.partitioned.inputs), (self.source.outputs, self.partitioned.outputs)
        for ours, theirs in sides:
            for function, values in theirs.items():
                if len(values) == len(ours.get(function, ())):
                    for value, origin in zip(values, ours[function], strict=True):
                        self._anchor(value, origin)

    def _pair_chains(self, key: _Key) -> None:
        """Pair look-alike operators in order if each depends on the one before, so that no compiler reorders them."""
        for sources, counterparts in list(self._classes(key)):
            sources = [node for node in sources if node not in self.hosts]
            counterparts = [node for node in counterparts if node not in self.origins]
            if len(sources) == len(counterparts) and all(self._depends_on(b, a) for a, b in pairwise(sources)):
                for counterpart, operator in zip(counterparts, sources, strict=True):
                    self._pair(counterpart, operator)
                self._propagate()

    def _by_name(self, operator: Node) -> Hashable:
        return operator.name and (operator.op, operator.name, operator.function)

    def _by_kind(self, operator: Node) -> Hashable:
        """A key for operators without a name. The compiler names those that it makes, so these come from the source."""
        is_hidden = operator in self._source_position or not all(
            result in self.values for result in self.results(operator)
        )
        return not operator.name and is_hidden and (operator.op, operator.function)

    def _by_results(self, operator: Node) -> Hashable:
        return operator.op, *[result.tensor or operator.function for result in self.results(operator)]

    def _by_everything(self, operator: Node) -> Hashable:
        operands = [operand.tensor for operand in operator.operands if operand.tensor]
        return self._by_results(operator), *operands, *operator.attrs.values()

    def _by_types(self, operator: Node) -> Hashable:
        return operator.op, operator.function, *[result.type for result in self.results(operator)]

    def _classes(
        self, key: _Key, ours: Iterable[Node] | None = None, theirs: Iterable[Node] | None = None
    ) -> Iterator[_Class]:
        """Group the unpaired operators of both graphs by a key, and yield each group that occurs in both."""
        theirs = self.partitioned.operators if theirs is None else theirs
        if wanted := grouped([node for node in theirs if node.kind == "operator" and node not in self.origins], key):
            ops = {nodes[0].op for nodes in wanted.values()}
            ours = self.source.operators if ours is None else ours
            found = grouped([node for node in ours if node.op in ops and node not in self.hosts], key)
            yield from ((found[look], nodes) for look, nodes in wanted.items() if look and look in found)

    def _anchor(self, value: Node, origin: Node) -> None:
        if value not in self.values and value.kind != "constant":
            self.values[value] = origin
            self._pending.append(value)

    def _pair(self, counterpart: Node, operator: Node) -> None:
        if operator.op in self.source.rules.insertable and counterpart.name != operator.name:
            return  # the compiler inserted it, and gave it the result of one that it moved
        self.origins[counterpart] = operator
        self.hosts.setdefault(operator, []).append(counterpart)
        for value, origin in zip(self.results(counterpart), self.results(operator), strict=False):
            self._anchor(value, origin)
        theirs, ours = ([operand for operand in node.operands if operand.tensor] for node in (counterpart, operator))
        if len(theirs) == len(ours):
            for value, origin in zip(theirs, ours, strict=True):
                if _is_value(origin) and (value.tensor == origin.tensor or value.tensor not in self.named):
                    self._anchor(value, origin)

    def _propagate(self) -> None:
        """Pair the host operators that compute or read each newly anchored value, until no new anchor appears."""
        while self._pending:
            value = self._pending.pop()
            origin = self.values[value]
            if value.kind == "structure":
                for part in value.operands:
                    self._anchor(part, origin)
            theirs, ours = producer(value), producer(origin)
            is_alike = theirs.kind == ours.kind == "operator" and theirs.op == ours.op and theirs not in self.origins
            # A second counterpart is a copy only if it has the same name: otherwise it was inserted.
            if is_alike and (ours not in self.hosts or value.tensor == origin.tensor):
                self._pair(theirs, ours)
            for key in (self._by_everything, self._by_results, self._if_renamed):
                self._pair_unique(self._classes(key, self.source.users(origin), self.partitioned.users(value)))

    def _pair_unique(self, classes: Iterable[_Class]) -> None:
        for sources, counterparts in list(classes):
            if len(sources) == len(counterparts) == 1:
                self._pair(counterparts[0], sources[0])

    def _if_renamed(self, operator: Node) -> Hashable:
        """The operator's type alone, for a partitioned operator whose results have names that the source lacks."""
        if operator in self._source_position:
            return operator.op
        is_known = any(result.tensor in self.named for result in self.results(operator))
        return not is_known and operator.op not in self.source.rules.insertable and operator.op

    def _depends_on(self, operator: Node, earlier: Node) -> bool:
        """Whether one source operator depends on another, so that every compiler keeps their order."""
        stack, seen = [operator], set()
        while stack and self._steps > 0:
            for operand in stack.pop().operands:
                self._steps -= 1
                if operand is earlier:
                    return True
                if operand not in seen and self._source_position[operand] > self._source_position[earlier]:
                    seen.add(operand)
                    stack.append(operand)
        return False

    def _step_over_insertions(self) -> None:
        """An inserted operator, such as a change of layout, has the same source value on both sides."""
        insertable = self.source.rules.insertable
        spare = [node for node in self.partitioned.operators if node.op in insertable and node.operands]
        for node in (*spare, *reversed(spare)):
            operand = node.operands[0]
            if node not in self.origins and (node in self.values) != (operand in self.values):
                known, new = (node, operand) if node in self.values else (operand, node)
                self._anchor(new, self.values[known])
                self._propagate()
        self.inserted = [
            node
            for node in spare
            if node not in self.origins and self.values.get(node) is self.values.get(node.operands[0])
        ]

    def _group_the_rest(self, keys: list[_Key]) -> None:
        """Sort the host operators that are still unpaired into `lookalikes` and `unmatched`."""
        matched = {*self.origins, *self.inserted}
        rest = {node: None for node in self.partitioned.operators if node not in matched}
        taken: set[Node] = set()
        for key in keys:
            ours = [node for node in self.source.operators if node not in taken] if rest else []
            for sources, counterparts in list(self._classes(key, ours, rest)):
                if len(sources) == len(counterparts) or key == keys[-1]:
                    self.lookalikes.append((sources, counterparts))
                    taken.update(sources)
                    for node in counterparts:
                        del rest[node]
        self.unmatched = list(rest)


def _is_value(node: Node) -> bool:
    return node.tensor is not None and node.kind != "constant"
