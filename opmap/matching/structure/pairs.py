"""The pairs of nodes that are known to correspond, and the lock-step walk that finds them where nothing changed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from opmap.graph import Node
from opmap.matching.interface import Interface
from opmap.matching.structure.view import View


class Edge(NamedTuple):
    """Values that correspond because paired operators take them, though a rewrite may have changed what makes them."""

    user: Node | None  # in the source; None for an output
    before: list[Node]
    after: list[Node]


class Pairs:
    def __init__(self, source: View, partitioned: View, interface: Interface) -> None:
        self.source, self.partitioned = source, partitioned
        self.partners: dict[Node, tuple[Node, ...]] = {before: (after,) for before, after in interface.inputs.items()}
        self.taken = set(interface.inputs.values())
        self.ambiguous: set[Node] = set()  # of both graphs: in a branch that may or may not have been swapped
        self.weights: dict[Node, Node] = {}  # paired weights, which need no partners to be told apart

    def add(self, pairs: Iterable[tuple[Node, Node]]) -> None:
        partners, taken = self.partners, self.taken
        for before, after in pairs:
            partners[before] = (*partners[before], after) if before in partners else (after,)
            taken.add(after)

    def has(self, before: Node, after: Node) -> bool:
        return after in self.partners.get(before, ())

    def edges(self, before: Node, after: Node) -> Iterator[Edge]:
        """Varying and constant operands are counted apart, since rewrites add, drop and move the constant ones."""
        source, partitioned = self.source, self.partitioned
        for is_constant in (False, True):
            yield from zip_edges(
                before,
                [node for node in source.operands(before) if (node in source.constant) == is_constant],
                [node for node in partitioned.operands(after) if (node in partitioned.constant) == is_constant],
            )

    def walk(self, before: Node, after: Node, budget: int) -> tuple[bool, int]:
        """Pair two values and all that makes them, if that is alike all the way to known pairs; else pair nothing.

        A node may get several partners, which is how copies and merged duplicates are found. Also returns the number
        of steps taken, of which there are at most `budget`.
        """
        partners, taken, bound = self.partners, self.taken, self.source.bound
        left, right = self.source.rewired, self.partitioned.rewired
        found: dict[tuple[Node, Node], None] = {}
        weights = {}
        pending = [(before, after)]
        while pending:
            before, after = pair = pending.pop()
            if after.kind == "constant":
                if before not in bound and (before.kind != "constant" or before.op != after.op):
                    break
                weights[before] = after
            elif pair not in found and after not in partners.get(before, ()):
                first, second = left.get(before, before.operands), right.get(after, after.operands)
                is_open = after.kind != "input" and (after not in taken or before not in partners)
                if not (is_open and len(first) == len(second) and is_same(before, after) and len(found) < budget):
                    break
                found[pair] = None
                pending += zip(first, second, strict=True)
        else:
            self.add(found)
            self.weights.update(weights)
            return True, len(found)
        return False, len(found)


def is_same(before: Node, after: Node) -> bool:
    """Whether nothing that both files show tells the two apart."""
    return (
        before.op == after.op
        and before.kind == after.kind
        and before.attrs == after.attrs
        and (before.type == after.type or not before.type or not after.type)
        and (before.name == after.name or not before.name or not after.name)
    )


def zip_edges(user: Node | None, before: list[Node], after: list[Node]) -> list[Edge]:
    if len(before) != len(after):
        return [Edge(user, before, after)]
    return [Edge(user, [first], [second]) for first, second in zip(before, after, strict=True)]
