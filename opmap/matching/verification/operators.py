"""Kinds of operators of which one graph has more than the other."""

from collections import Counter
from collections.abc import Iterator

from opmap.graph import Graph, Node
from opmap.graph.analyses import ValueNumbers, grouped
from opmap.mapping import Mismatch
from opmap.matching.verification.changes import shape_text
from opmap.matching.verification.records import SIZE
from opmap.matching.verification.traces import Traces
from opmap.reports.operator_names import base_name
from opmap.wording import count

_MOST_NAMED = 3


class CountCheck:
    def __init__(self, traces: Traces, absorbed: set[str]) -> None:
        """`absorbed` operators were moved into or out of their users' attributes."""
        self.traces, self.absorbed, self.family, self.families = traces, absorbed, traces.family, traces.families
        self.mapping, self.found, self.known, self.rules = traces.mapping, traces.found, traces.known, traces.rules
        self.appeared = self.families(traces.new)

    def replaced(self) -> Iterator[Mismatch]:
        """Kinds of operators of which one graph has more than the other, or in other sizes."""
        found, source, lowerings = self.found, self.mapping.source, self.rules.lowerings
        lost, gained = self.by_family(found.lost), self.by_family(found.gained)
        rewrites = {(node.op, self.parts(node)) for node in self.traces.gone}
        parts = self.families(self.rules.insertable.union(self.absorbed, *(made for _, made in rewrites)))
        wholes = self.traces.new & lowerings.keys()
        explained = {op for op, made in rewrites if self.families(made) & self.appeared}
        missing = [node for node in found.lost if node.op not in explained and self.is_needed(node, *wholes)]
        extra = [
            node
            for node in found.gained
            if node not in found.constant and self.family(node.op) not in parts
            if self.traces.old.isdisjoint(lowerings.get(node.op, ())) and not self.is_reassociated(node)
        ]
        added, removed = self.surplus(self.mapping.partitioned, extra, lost), self.surplus(source, missing, gained)
        kinds = ", ".join(nodes[0].op for _, nodes in added[:_MOST_NAMED]) + ", ..." * (len(added) > _MOST_NAMED)
        if removed:
            number, nodes = sum(number for number, _ in removed), [node for _, same in removed for node in same]
            lacks = "not in the compiled model" if number == len(nodes) else f"{number} more than in the compiled model"
            yield Mismatch(lacks + f", which has {kinds} instead" * bool(added), tuple(nodes))
        elif added:
            more = count(sum(number for number, _ in added), "operator")
            yield Mismatch(f"the compiled model has {more} that the source lacks ({kinds})")
        if SIZE not in self.traces.unchecked:
            yield from self.resized(self.by_family(extra), lost)

    def resized(self, gained: dict[str, list[Node]], lost: dict[str, list[Node]]) -> Iterator[Mismatch]:
        """Kinds of operators that went unpaired because one of them has another size."""
        for family, nodes in gained.items():
            sizes = {node.type and node.type.elements for node in lost.get(family, ())}
            odd = next((node for node in nodes if node.type and node.type.elements not in {*sizes, None}), None)
            if odd and sizes and None not in sizes and len(nodes) <= len(lost[family]):
                cause = f"the compiled model has one of shape {shape_text(odd)}, and the source does not"
                yield Mismatch(cause, tuple(node for node in lost[family] if node not in self.found.constant))

    def exchanged(self) -> Iterator[Mismatch]:
        """Single operators with one of another kind in their place. An overhaul does not explain all of those.

        A vendor's operator is believed if it is named after the one that it replaces, or replaces that kind repeatedly.
        """
        matches = self.mapping.matches
        places = {node: matches[node].counterparts for node in self.found.lost if node in matches}
        exchanges = {node: others[0].op for node, others in places.items() if len(others) == 1 and not others[0].kernel}
        repeats = Counter((node.op, op) for node, op in exchanges.items())
        for node, op in exchanges.items():
            is_vendors = self.known.is_overhaul({node.op}, {op})
            if is_vendors and (repeats[node.op, op] > 1 or base_name(node.op) in op.replace("_", "").lower()):
                continue
            allowed = self.families({node.op, *self.parts(node), *self.rules.insertable})
            if self.family(op) not in allowed and self.is_needed(node, op):
                yield Mismatch(f"not in the compiled model, which has {op} instead", (node,))

    def is_needed(self, node: Node, *wholes: str) -> bool:
        """Whether a lost operator must have left a trace, unless it is a part of one of `wholes`."""
        is_part = any(self.family(node.op) in self.families(self.rules.lowerings.get(op, ())) for op in wholes)
        is_folded = node in self.mapping.matches and self.mapping.matches[node].folded_into is not None
        return not (node in self.found.constant or is_part or is_folded or self.traces.can_vanish(node))

    def is_reassociated(self, node: Node) -> bool:
        """Whether a gained operator is one of a run that a pass may regroup, as `(x @ a) @ b` to `x @ (a @ b)`."""
        users = self.mapping.partitioned.users(node) if node in self.mapping.partitioned else ()
        return any(each.op == node.op for each in (*node.operands, *users)) and self.known.can_vanish(node, {node.op})

    def surplus(self, graph: Graph, nodes: list[Node], others: dict[str, list[Node]]) -> list[tuple[int, list[Node]]]:
        """Each family in which `nodes` outnumber `others`, and by how many. A pass may merge or copy equal values."""
        families = [same for family, same in self.by_family(nodes).items() if len(same) > len(others.get(family, ()))]
        numbers = ValueNumbers().number(graph, self.rules) if families else {}
        unpaired = {*self.found.lost, *self.found.gained}
        paired = {number for node, number in numbers.items() if node not in unpaired}
        distinct = [len({numbers.get(node, node) for node in same} - paired) for same in families]
        excess = [
            size - len(others.get(self.family(same[0].op), ())) for size, same in zip(distinct, families, strict=True)
        ]
        return [(number, same) for number, same in zip(excess, families, strict=True) if number > 0]

    def by_family(self, nodes: list[Node]) -> dict[str, list[Node]]:
        return grouped(nodes, lambda node: self.family(node.op))

    def parts(self, node: Node) -> frozenset[str]:
        """The operators that can have taken a source operator's place."""
        made = [
            makes
            for makes, beside in self.known.becomes.get(node.op, ())
            if self.families(makes) <= self.appeared and (beside is None or beside in self.traces.neighbours(node))
        ]
        return self.rules.lowerings.get(node.op, frozenset()).union(*made)
