"""One way to pair the nodes of two outlines, and the steps that build it."""

from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise

from opmap.diffing.outline import Outline
from opmap.diffing.subsequence import common_subsequence, rising
from opmap.reports.operator_names import base_name

UNPAIRED = -1
_COMMUTATIVE = {"add", "addn", "equal", "max", "maximum", "min", "minimum", "mul", "multiply", "sum"}

Pairs = list[tuple[int, int]]


class Pairing:
    """`forward` gives each old node's partner, or UNPAIRED; `backward` each new node's."""

    def __init__(self, old: Outline, new: Outline) -> None:
        self.old, self.new = old, new
        self.forward, self.backward = [UNPAIRED] * len(old), [UNPAIRED] * len(new)
        self._fresh: Pairs = []  # those that `grow` has not spread from yet
        self.add([(0, 0), (len(old) - 1, len(new) - 1)])

    def pairs(self) -> Pairs:
        """The pairs of operators, without the nodes for the model's inputs and outputs."""
        return [(node, other) for node, other in enumerate(self.forward) if other != UNPAIRED][1:-1]

    def mirrored(self) -> "Pairing":
        """The same pairs, from the new outline to the old."""
        mirror = Pairing(self.new, self.old)
        mirror.forward, mirror.backward = self.backward, self.forward
        return mirror

    def add(self, pairs: Iterable[tuple[int, int]]) -> None:
        """Pair those that are still unpaired."""
        forward, backward = self.forward, self.backward
        for first, second in pairs:
            if forward[first] == backward[second] == UNPAIRED:
                forward[first], backward[second] = second, first
                self._fresh.append((first, second))

    def remove(self, nodes: Iterable[int]) -> None:
        for node in nodes:
            if self.forward[node] != UNPAIRED:
                self.backward[self.forward[node]] = UNPAIRED
                self.forward[node] = UNPAIRED

    def add_unique(self, old_keys: Sequence[Hashable], new_keys: Sequence[Hashable]) -> None:
        """Pair the nodes whose key occurs once on each side."""
        self.add(_unique(range(len(old_keys)), old_keys, range(len(new_keys)), new_keys))

    def in_order(self, old_keys: list[int], new_keys: list[int], step: int = 1) -> Pairs:
        """Unpaired nodes with equal keys between the same two pairs: the earliest, or with `step` -1 the latest."""
        forward, backward, found = self.forward, self.backward, []
        for start, end in pairwise(rising(forward)):
            if end - start > 1 and forward[end] - forward[start] > 1:
                ours = [node for node in range(start, end) if forward[node] == UNPAIRED][::step]
                theirs = [node for node in range(forward[start], forward[end]) if backward[node] == UNPAIRED][::step]
                common = common_subsequence([old_keys[node] for node in ours], [new_keys[node] for node in theirs])
                found += [(ours[i], theirs[j]) for i, j in common]
        return found

    def grow(self) -> None:
        """Spread from the fresh pairs along the dataflow, over operators with equal labels.

        Neighbours in the same layer go first, then users, then operands. A bias or an activation belongs to what
        precedes it, so where a layer is inserted, going forwards finds its true ends and going backwards does not.
        """
        old, new = self.old, self.new
        same_layer, users, operands = (deque[tuple[int, int]]() for _ in range(3))
        while self._fresh or same_layer or users or operands:
            while self._fresh:
                first, second = self._fresh.pop()
                users += self._alike(old.users[first], new.users[second])
                for x, y in self._alike(old.operands[first], new.operands[second]):
                    (same_layer if x in old.in_layer[first] and y in new.in_layer[second] else operands).append((x, y))
            if queue := same_layer or users or operands:
                self.add([queue.popleft()])

    def _alike(self, ours: list[int], theirs: list[int]) -> Pairs:
        """The unpaired nodes of two lists that their labels tell apart."""
        if not (ours := [node for node in ours if self.forward[node] == UNPAIRED]):
            return []
        return _unique(ours, self.old.labels, [n for n in theirs if self.backward[n] == UNPAIRED], self.new.labels)

    def rewired(self) -> set[int]:
        """The old nodes that now read other operators, where no added or deleted one explains it."""
        forward, backward, found = self.forward, self.backward, set()
        for node, other in self.pairs():
            ours, theirs = [forward[operand] for operand in self.old.operands[node]], self.new.operands[other]
            if ours == theirs or UNPAIRED in ours or UNPAIRED in [backward[operand] for operand in theirs]:
                continue
            if base_name(self.old.forms[node]) not in _COMMUTATIVE or sorted(ours) != sorted(theirs):
                found.add(node)
        return found


def _unique(
    ours: Iterable[int], old_keys: Sequence[Hashable], theirs: Iterable[int], new_keys: Sequence[Hashable]
) -> Pairs:
    first, second = _by_key(ours, old_keys), _by_key(theirs, new_keys)
    return [(node, second[key]) for key, node in first.items() if UNPAIRED not in (node, second.get(key, UNPAIRED))]


def _by_key(nodes: Iterable[int], keys: Sequence[Hashable]) -> dict[Hashable, int]:
    """Each key to its node, or to UNPAIRED if it has several."""
    found: dict[Hashable, int] = {}
    for node in nodes:
        if found.setdefault(keys[node], node) != node:
            found[keys[node]] = UNPAIRED
    return found
