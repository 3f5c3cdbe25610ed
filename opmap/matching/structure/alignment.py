"""Pairing the nodes of a gap, where their order, labels and data flow leave only one choice."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, partial

from opmap.graph import Node
from opmap.graph.analyses import ValueNumbers
from opmap.matching.sequences import common_pairs
from opmap.matching.structure.gaps import Gap, find_gaps
from opmap.matching.structure.pairs import Edge, Pairs
from opmap.matching.structure.swaps import OperandOrder
from opmap.matching.structure.view import Label, View

_Found = list[tuple[Node, Node]]

# These bounds keep the work linear. Past one, operators stay unknown.
_DEEPEST = 12  # times that a gap is split
_SWAP_ROUNDS = 4
_MOST_USERS = 8  # remembered for each node, as support for its pair


class Aligner:
    def __init__(self, pairs: Pairs) -> None:
        self._pairs, self._source, self._partitioned = pairs, pairs.source, pairs.partitioned
        numbers, use_types = ValueNumbers(), pairs.source.is_typed() and pairs.partitioned.is_typed()
        self._stable: Label = cache(lambda view, node: numbers[view.stable_label(node, use_types)])  # quick to compare
        self._operands = OperandOrder(pairs, self._stable)

    def close(self, gaps: list[Gap]) -> list[Gap]:
        """Pair what can be paired. Returns the gaps that are left."""
        pending, left = list(gaps), []
        while pending:
            gap = pending.pop()
            if self._walk(gap):
                pending += find_gaps(self._pairs, gap.edges, gap.depth)
            elif gap.before and gap.after and gap.depth < _DEEPEST and (found := self._find(gap)):
                self._pairs.add(found)
                edges = [edge for pair in found for edge in self._pairs.edges(*pair)]
                pending += find_gaps(self._pairs, gap.edges + edges, gap.depth + 1)
            else:
                left.append(gap)
        return left

    def _walk(self, gap: Gap) -> bool:
        budget, paired = 4 * (len(gap.before) + len(gap.after)), 0
        for _, before, after in gap.edges:
            if len(before) == len(after) == 1 and budget > 0:
                is_paired, steps = self._pairs.walk(before[0], after[0], budget)
                budget, paired = budget - steps, paired + is_paired * steps
        return paired > 0

    def _find(self, gap: Gap) -> _Found:
        if set(map(self._source.family, gap.before)).isdisjoint(map(self._partitioned.family, gap.after)):
            return []
        found = self._align(gap, self._stable)
        for _ in range(_SWAP_ROUNDS):
            if not self._operands.restore(found):
                break
            found = self._align(gap, self._stable)
        return (
            found
            or self._align(gap, lambda view, node: (self._stable(view, node), node.name) if node.name else node)
            or self._align(gap, lambda view, node: (self._stable(view, node), view.exact_label(node)))
            or self._beside_lowering(gap)
            or self._align(gap, self._changed(gap))
        )

    def _changed(self, gap: Gap) -> Label:
        """A label that is only the kind of operator, for nodes whose stable label the other graph lacks."""
        shared = {self._stable(self._source, node) for node in gap.before}
        shared &= {self._stable(self._partitioned, node) for node in gap.after}
        return lambda view, node: (
            node if node.kind != "operator" or self._stable(view, node) in shared else view.family(node)
        )

    def _align(self, gap: Gap, label: Label) -> _Found:
        source, partitioned = self._source, self._partitioned
        before, after = gap.before, gap.after
        # Folding drops constant values from anywhere in the order, so they wait until their users are paired.
        if not before <= source.constant:
            before, after = before - source.constant, after - partitioned.constant
        first = source.post_order(gap.results_before, before)
        second = partitioned.post_order(gap.results_after, after)
        proposed = common_pairs([label(source, node) for node in first], [label(partitioned, node) for node in second])
        if not proposed:
            return []
        elsewhere, ambiguous = self._found_elsewhere(first, second, proposed), self._pairs.ambiguous
        proposed = [(i, j) for i, j in proposed if i not in elsewhere and ambiguous.isdisjoint((first[i], second[j]))]
        return self._supported(gap, first, second, proposed)

    def _found_elsewhere(self, first: list[Node], second: list[Node], proposed: list[tuple[int, int]]) -> set[int]:
        """The proposed pairs of which one node has the value number of a third node in the other graph.

        That happens when a rewrite changes the order in which the walk meets two branches.
        """
        numbers = ValueNumbers()

        def numbered(view: View, order: list[Node], operands: Callable[[Node], list[Node]]) -> list[int]:
            return list(numbers.number(order, view.rules, partial(self._stable, view), operands).values())

        left = numbered(self._source, first, self._paired_operands)
        right = numbered(self._partitioned, second, self._partitioned.varying)
        lefts, rights = Counter(left), Counter(right)
        return {
            i
            for i, j in proposed
            if left[i] != right[j] and (rights[left[i]] >= lefts[left[i]] or lefts[right[j]] >= rights[right[j]])
        }

    def _paired_operands(self, node: Node) -> list[Node]:
        """A source node's varying operands, each replaced by its partner if it has one."""
        return [self._pairs.partners.get(operand, (operand,))[0] for operand in self._source.varying(node)]

    def _supported(self, gap: Gap, first: list[Node], second: list[Node], proposed: list[tuple[int, int]]) -> _Found:
        """The proposed pairs whose results reach one operand of one pair, with nothing paired on the way."""
        left, right, found = _Reach(self._source, first), _Reach(self._partitioned, second), []

        def offer(edges: Iterable[Edge]) -> None:
            for edge in edges:
                token = (object(),)
                left.give(edge.before, token)
                right.give(edge.after, token)

        offer(gap.edges)
        for i, j in reversed(proposed):
            if not set(left.advance(i)).isdisjoint(right.advance(j)):
                before, after = left.order.pop(), right.order.pop()
                found.append((before, after))
                offer(self._pairs.edges(before, after))
        return found

    def _beside_lowering(self, gap: Gap) -> _Found:
        """Pair the last or else the first nodes of a gap, since a batch norm's own `add` looks like the next one."""
        source, partitioned, lowerings = self._source, self._partitioned, self._source.rules.lowerings
        if not any(node.op in lowerings for node in gap.before):
            return []
        last = {
            (before[0], after[0]): None
            for _, before, after in gap.edges
            if len(before) == len(after) == 1 and before[0] in gap.before and after[0] in gap.after
            if before[0].op not in lowerings and self._stable(source, before[0]) == self._stable(partitioned, after[0])
        }
        if last:
            return list(last)
        varying = [node for node in source.post_order(gap.results_before, gap.before) if node not in source.constant]
        first = {node: (self._stable(source, node), *self._paired_operands(node)) for node in varying}
        second = {node: (self._stable(partitioned, node), *partitioned.varying(node)) for node in gap.after}
        ours, theirs, owners = Counter(first.values()), Counter(second.values()), {k: n for n, k in second.items()}
        return [(node, owners[key]) for node, key in first.items() if ours[key] == theirs[key] == 1]


class _Reach:
    """Carries tokens from users back to producers, through the nodes that stay unpaired."""

    def __init__(self, view: View, order: list[Node]) -> None:
        self.order, self._view = list(order), view
        self._tokens: dict[Node, tuple[object, ...]] = {}

    def give(self, nodes: list[Node], tokens: tuple[object, ...]) -> None:
        for node in nodes:
            held = self._tokens.get(node)
            self._tokens[node] = tuple(dict.fromkeys(held + tokens))[-_MOST_USERS:] if held else tokens

    def advance(self, index: int) -> tuple[object, ...]:
        """Pass over all nodes after the one at `index`, and return what reaches that."""
        while len(self.order) > index + 1:
            node = self.order.pop()
            self.give(self._view.operands(node), self._tokens.pop(node, ()))
        return self._tokens.get(self.order[index], ())
