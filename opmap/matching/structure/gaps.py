"""The places where two graphs differ."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from networkx.utils import UnionFind

from opmap.graph import LEAVES, Node
from opmap.matching.structure.pairs import Edge, Pairs
from opmap.matching.structure.view import View


@dataclass(slots=True, eq=False)
class Gap:
    """Unpaired nodes of both graphs that lie between the same pairs, with the edges by which their results leave."""

    edges: list[Edge] = field(default_factory=list)
    before: set[Node] = field(default_factory=set)
    after: set[Node] = field(default_factory=set)
    depth: int = 0  # how many larger gaps it was part of

    @property
    def results_before(self) -> list[Node]:
        return [node for edge in self.edges for node in edge.before]

    @property
    def results_after(self) -> list[Node]:
        return [node for edge in self.edges for node in edge.after]


def find_gaps(pairs: Pairs, edges: list[Edge], depth: int = 0) -> list[Gap]:
    """Group edges into gaps. Two edges belong to one gap if they lead to a common unpaired node."""
    edges = [edge for edge in edges if not _is_closed(pairs, edge)]
    joined: UnionFind[int] = UnionFind(range(len(edges)))

    def flood(view: View, paired: Collection[Node], starts: list[list[Node]]) -> dict[Node, int]:
        """Each unpaired node that the edges lead to, with the first edge that does."""
        owners: dict[Node, int] = {}
        for index, start in enumerate(starts):
            pending = list(start)
            while pending:
                node = pending.pop()
                if owners.get(node, index) != index:
                    joined.union(index, owners[node])
                elif node not in owners and node not in paired and node.kind not in LEAVES:
                    owners[node] = index
                    pending += view.operands(node)
        return owners

    before = flood(pairs.source, pairs.partners, [edge.before for edge in edges])
    after = flood(pairs.partitioned, pairs.taken, [edge.after for edge in edges])
    gaps: defaultdict[int, Gap] = defaultdict(lambda: Gap(depth=depth))
    for index, edge in enumerate(edges):
        gaps[joined[index]].edges.append(edge)
    for node, index in before.items():
        gaps[joined[index]].before.add(node)
    for node, index in after.items():
        gaps[joined[index]].after.add(node)
    return list(gaps.values())


def _is_closed(pairs: Pairs, edge: Edge) -> bool:
    if len(edge.before) == len(edge.after) == 1 and pairs.has(edge.before[0], edge.after[0]):
        return True
    return all(node.kind in LEAVES for node in edge.before + edge.after)
