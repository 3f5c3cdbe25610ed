"""Undoing swaps of a commutative operator's operands, which would put two branches in each other's place."""

from opmap.graph import Node
from opmap.matching.structure.pairs import Pairs, is_same
from opmap.matching.structure.view import Label

_LOOK_AHEAD = 48  # pairs of nodes compared for each operand

_Scores = dict[tuple[Node, Node], int]


class OperandOrder:
    def __init__(self, pairs: Pairs, stable: Label) -> None:
        self._pairs, self._source, self._partitioned, self._stable = pairs, pairs.source, pairs.partitioned, stable

    def restore(self, proposed: list[tuple[Node, Node]]) -> bool:
        """Turn the partitioned operands that fit better the other way round. True if the proposal is outdated."""
        source, partitioned, partners = self._source, self._partitioned, dict(proposed)
        misplaced: set[Node] = set()
        is_outdated = False
        for before, after in proposed:  # users first
            if before.op not in source.rules.commutative or before in misplaced:
                continue
            first, second = source.varying(before), partitioned.varying(after)
            if len(first) != 2 or len(second) != 2 or not any(crossed := list(map(self._alike, first, second[::-1]))):
                continue
            straight = sum(sum(scores.values()) for scores in map(self._alike, first, second))
            if sum(sum(scores.values()) for scores in crossed) <= straight:
                continue
            moved = {
                node for scores in crossed for pair in scores if partners.get(pair[0]) is not pair[1] for node in pair
            }
            misplaced |= moved
            if all(crossed):
                partitioned.rewired[after] = second[::-1]
            else:
                self._pairs.ambiguous |= moved
            is_outdated = True
        return is_outdated

    def _alike(self, before: Node, after: Node) -> _Scores:
        """The nodes that make two values, so far as they are alike, and how alike each pair is."""
        source, partitioned = self._source, self._partitioned
        scores: _Scores = {}
        pending = [(before, after)]
        for pair in pending:  # grows
            before, after = pair
            if self._pairs.has(before, after):
                scores[pair] = 3
            elif pair not in scores and self._stable(source, before) == self._stable(partitioned, after):
                is_exact = source.exact_label(before) == partitioned.exact_label(after)
                scores[pair] = 1 + is_same(before, after) + is_exact
                if len(pending) < _LOOK_AHEAD:
                    pending += zip(source.varying(before), partitioned.varying(after), strict=False)
        return scores
