"""Which rewrites have run, to judge by the operators that went and came."""

from collections.abc import Collection

from opmap.graph import Node
from opmap.mapping import Mapping
from opmap.matching.verification.records import Differences, KnownRewrites

MOST_SKIPPED = 4  # operators in a row that a check looks through, which keeps it linear


class Traces:
    def __init__(self, mapping: Mapping, found: Differences, known: KnownRewrites) -> None:
        self.mapping, self.found, self.known, self.rules = mapping, found, known, mapping.source.rules
        renamed = [pair for pair in found.pairs if pair[0].op != pair[1].op]
        self.gone = [node for node in (*found.lost, *[pair[0] for pair in renamed]) if node not in found.constant]
        self.old = {node.op for node in self.gone}
        self.new = {node.op for node in (*found.gained, *[pair[1] for pair in renamed]) if node not in found.constant}
        self.is_overhaul = known.is_overhaul(self.old, self.new)
        rewritten = self.old | self.new
        self.unchecked = known.unchecked | {name for name, ops in known.changed_with.items() if ops & rewritten}

    def neighbours(self, node: Node) -> set[str]:
        """The operators of a source node's operands and users, with "" for a constant."""
        nodes = (*node.operands, *self.mapping.source.users(node))
        return {"" if each in self.found.constant else each.op for each in nodes}

    def can_vanish(self, node: Node) -> bool:
        is_droppable = node.op in self.rules.removable or node.op in self.rules.annotations
        return is_droppable or self.known.can_vanish(node, self.neighbours(node))

    def family(self, op: str) -> str:
        return self.rules.aliases.get(op, op)

    def families(self, ops: Collection[str]) -> set[str]:
        return set(map(self.family, ops))


def drop_refuted(mapping: Mapping) -> None:
    """Make the operators that a mismatch names unknown, with those that were folded into them."""
    if refuted := mapping.refuted():
        kept = [node for node, match in mapping.matches.items() if refuted.isdisjoint((node, match.folded_into))]
        mapping.matches = {node: mapping.matches[node] for node in kept}
        mapping.twins = {node: twin for node, twin in mapping.twins.items() if node not in refuted}
