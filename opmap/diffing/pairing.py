"""One way to pair the nodes of two outlines, and the steps that build it."""

from collections import Counter, deque
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise

from opmap.diffing.outline import Outline
from opmap.diffing.subsequence import common_subsequence, rising
from opmap.graph.vocabulary import base_name

FREE = -1
_COMMUTATIVE = {"add", "addn", "equal", "max", "maximum", "min", "minimum", "mul", "multiply", "sum"}
# The order in which neighbours of a pair are paired. A bias or an activation belongs to what precedes it, so where a
# layer is inserted between two others, going forwards finds its true ends, and going backwards does not.
_SAME_LAYER, _ALL_OPERANDS, _READER, _SOME_OPERANDS = range(4)

Pairs = Iterable[tuple[int, int]]


class Pairing:
    """`forward` gives each old node's partner, or FREE; `backward` each new node's."""

    def __init__(self, old: Outline, new: Outline) -> None:
        self.old, self.new = old, new
        self.forward, self.backward = [FREE] * len(old), [FREE] * len(new)
        self._fresh: list[tuple[int, int]] = []
        self.add([(0, 0), (len(old) - 1, len(new) - 1)])

    def add(self, pairs: Pairs) -> None:
        """Pair those that are still free."""
        forward, backward = self.forward, self.backward
        for first, second in pairs:
            if forward[first] == backward[second] == FREE:
                forward[first], backward[second] = second, first
                self._fresh.append((first, second))

    def remove(self, nodes: Iterable[int]) -> None:
        for node in nodes:
            if self.forward[node] != FREE:
                self.backward[self.forward[node]] = FREE
                self.forward[node] = FREE

    def add_unique(self, old_keys: Sequence[Hashable], new_keys: Sequence[Hashable]) -> None:
        """Pair the nodes whose key occurs once on each side."""
        self.add(_unique(range(len(old_keys)), old_keys, range(len(new_keys)), new_keys))

    def in_order(self, old_keys: list[int], new_keys: list[int], step: int = 1) -> Pairs:
        """Free nodes with equal keys that lie between the same pairs: the earliest, or with `step` -1 the latest."""
        forward, backward, found = self.forward, self.backward, []
        for start, end in pairwise(rising(forward)):
            if end - start > 1 and forward[end] - forward[start] > 1:
                ours = [node for node in range(start, end) if forward[node] == FREE][::step]
                theirs = [node for node in range(forward[start], forward[end]) if backward[node] == FREE][::step]
                common = common_subsequence([old_keys[node] for node in ours], [new_keys[node] for node in theirs])
                found += [(ours[i], theirs[j]) for i, j in common]
        return found

    def grow(self) -> None:
        """Spread from the new pairs along the dataflow, over operators with equal labels."""
        queues: list[deque[tuple[int, int]]] = [deque() for _ in range(4)]
        votes: Counter[tuple[int, int]] = Counter()
        while True:
            while self._fresh:
                self._propose(*self._fresh.pop(), queues, votes)
            for queue in queues:
                if queue:
                    self.add((queue.popleft(),))
                    break
            else:
                return

    def _propose(
        self, first: int, second: int, queues: list[deque[tuple[int, int]]], votes: Counter[tuple[int, int]]
    ) -> None:
        old, new = self.old, self.new
        for pair in self._alike(old.readers[first], new.readers[second]):
            rank, needed = _ALL_OPERANDS, max(len(old.operands[pair[0]]), len(new.operands[pair[1]]))
            if old.layers[first] == old.layers[pair[0]] and new.layers[second] == new.layers[pair[1]]:
                rank = _SAME_LAYER
            elif needed > 1:
                votes[pair] += 1
                rank = _ALL_OPERANDS if votes[pair] == needed else _SOME_OPERANDS
            queues[rank].append(pair)
        ours, theirs = old.operands[first], new.operands[second]
        pairs = self._alike(ours, theirs)
        if len(ours) == len(theirs) > 1:
            pairs += [(x, y) for x, y in zip(ours, theirs, strict=True) if old.labels[x] == new.labels[y]]
        for pair in pairs:
            inside = old.layers[first] == old.layers[pair[0]] and new.layers[second] == new.layers[pair[1]]
            queues[_SAME_LAYER if inside else _READER].append(pair)

    def _alike(self, ours: list[int], theirs: list[int]) -> list[tuple[int, int]]:
        """The free nodes of two lists that their labels tell apart."""
        forward, backward = self.forward, self.backward
        if len(ours) == len(theirs) == 1:
            x, y = ours[0], theirs[0]
            return [(x, y)] if forward[x] == backward[y] == FREE and self.old.labels[x] == self.new.labels[y] else []
        if not (ours := [x for x in ours if forward[x] == FREE]):
            return []
        return _unique(ours, self.old.labels, [y for y in theirs if backward[y] == FREE], self.new.labels)

    def rewired(self) -> set[int]:
        """The old nodes that now read other operators, where no added or deleted one explains it."""
        forward, backward, found = self.forward, self.backward, set()
        for node, other in enumerate(forward[:-1]):
            if other == FREE:
                continue
            ours, theirs = [forward[operand] for operand in self.old.operands[node]], self.new.operands[other]
            if ours == theirs or FREE in ours or FREE in [backward[operand] for operand in theirs]:
                continue
            if base_name(self.old.operators[node].op) not in _COMMUTATIVE or sorted(ours) != sorted(theirs):
                found.add(node)
        return found

    def remove_strays(self) -> None:
        """Undo the pairs of look-alikes that stand in different places."""
        old, new, forward = self.old, self.new, self.forward
        rewired = self.rewired()
        self.remove(
            [
                node
                for node in rewired.union(*[old.operands[node] for node in rewired]) - {0}
                if {forward[x] for x in old.operands[node]}.isdisjoint(new.operands[forward[node]])
                and {forward[x] for x in old.readers[node]}.isdisjoint(new.readers[forward[node]])
            ]
        )


def _unique(
    ours: Iterable[int], old_keys: Sequence[Hashable], theirs: Iterable[int], new_keys: Sequence[Hashable]
) -> list[tuple[int, int]]:
    first, second = _singles(ours, old_keys), _singles(theirs, new_keys)
    return [(node, second[key]) for key, node in first.items() if node != FREE and second.get(key, FREE) != FREE]


def _singles(nodes: Iterable[int], keys: Sequence[Hashable]) -> dict[Hashable, int]:
    """Each key to its node, or to FREE if it has several."""
    found: dict[Hashable, int] = {}
    for node in nodes:
        if found.setdefault(keys[node], node) != node:
            found[keys[node]] = FREE
    return found
