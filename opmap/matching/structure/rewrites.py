"""What became of the source operators that have no partner, so far as the format's rules explain it."""

from itertools import chain, pairwise

from opmap.graph import LEAVES, Node
from opmap.mapping import FOLDED, Mapping, Match
from opmap.matching.structure.gaps import Gap
from opmap.matching.structure.pairs import Pairs


class Explainer:
    def __init__(self, pairs: Pairs, mapping: Mapping) -> None:
        self._pairs, self._mapping, self._matches = pairs, mapping, mapping.matches
        self._source, self._partitioned, self._rules = pairs.source, pairs.partitioned, pairs.source.rules

    def explain(self, gap: Gap) -> None:
        """Match the source operators of a gap between paired ones, where a known kind of rewrite accounts for them."""
        source, partitioned = self._source, self._partitioned
        if not self._pairs.ambiguous.isdisjoint(gap.before | gap.after):
            return
        old = source.post_order(gap.results_before, gap.before)
        new = partitioned.post_order(gap.results_after, gap.after)
        new = [node for node in new if node.kind == "operator"]
        # What the compiler did not add on its own must have come from the source.
        made = [node for node in new if partitioned.family(node) not in self._rules.insertable]
        self._fold_constants(old, new, made)
        self._fold_into_users(gap, is_bare=partitioned.constant.issuperset(made))
        left = [node for node in old if node.kind == "operator" and node not in self._matches]
        read_before, read_after = self._read(gap) if left else (set(), set())
        if read_after - read_before:  # the old side's work may be in that other value
            return
        for node in left:
            if node.op in self._rules.removable and not (new and source.family(node) in self._rules.insertable):
                self._matches[node] = Match("inferred", note="has no effect")
        self._match_remaining([node for node in left if node not in self._matches], new, made, len(read_after))

    def _match_remaining(self, left: list[Node], new: list[Node], made: list[Node], values_read: int) -> None:
        """Explain a gap's last source operators as folded, replaced, lowered or merged.

        `new` are the gap's partitioned operators, which read `values_read` paired values. `made` are those of them
        that no compiler inserts on its own.
        """
        if not left:
            self._mapping.inserted += new
        elif not made and all(node.op in self._rules.folds_into_producer for node in left):
            self._mapping.inserted += new
            for node in left:
                self._fold_into_producer(node)
        elif len(left) == 1:
            self._replace(left[0], new, made, reads_less=values_read < len(set(self._source.varying(left[0]))))
        elif made and len({node.placement for node in made}) == 1 and all(self._lowers(node, made) for node in left):
            self._matches.update({node: Match.onto("inferred", *made) for node in left})
        elif len(merged := made or new) == 1 and self._merges(left, merged[0]):
            for node in left:
                self._matches[node] = match = Match.onto("inferred", *merged)
                match.folded_into = left[-1] if node is not left[-1] else None

    def _read(self, gap: Gap) -> tuple[set[Node], set[Node]]:
        """The partners of what a gap's old side reads, and the paired, varying values that its new side reads."""
        partners, source, partitioned = self._pairs.partners, self._source, self._partitioned
        old = chain(gap.results_before, *map(source.operands, gap.before))
        new = chain(gap.results_after, *map(partitioned.operands, gap.after))
        ours = {partner for node in old for partner in partners.get(node, ())}
        return ours, {node for node in new if node in self._pairs.taken and node not in partitioned.constant}

    def _fold_constants(self, old: list[Node], new: list[Node], made: list[Node]) -> None:
        source, constant = self._source, self._partitioned.constant
        if not constant.isdisjoint(made):
            return
        kept, folded = {self._partitioned.family(node) for node in new if node in constant}, set()
        for node in old:
            is_ready = all(operand.kind in LEAVES or operand in folded for operand in source.operands(node))
            is_ready |= node.op in self._rules.shape_readers
            if is_ready and node in source.constant and source.family(node) not in kept:
                folded.add(node)
                if node.kind == "operator":
                    self._matches[node] = Match("inferred", note=FOLDED)

    def _fold_into_users(self, gap: Gap, is_bare: bool) -> None:
        """An operator that several use may be folded into some of them, and stay for the others."""
        folds: dict[Node, list[Node]] = {}
        stays: set[Node] = {operand for node in gap.before for operand in self._source.operands(node)}
        for user, before, after in gap.edges:
            if len(before) == len(after) == 1 and user and self._absorbs(user, before[0], is_bare):
                folds.setdefault(before[0], []).append(user)
            else:
                stays.update(before)
        for node, users in folds.items():
            if node in self._pairs.partners and gap.after:
                continue
            if node not in stays:
                self._fold(node, users)

    def _absorbs(self, user: Node, node: Node, is_bare: bool) -> bool:
        """Whether a user has absorbed an operator.

        Either the user became a type that absorbs it, or its attributes changed and nothing took the operator's place.
        """
        kinds, others = self._rules.folds_into_consumer.get(node.op, ()), self._pairs.partners[user]
        if user.op in kinds:
            return is_bare and any(other.op != user.op or other.attrs != user.attrs for other in others)
        return all(other.op in kinds for other in others)

    def _fold_into_producer(self, node: Node) -> None:
        """Directly, or across a bias that is added between the two."""
        path = [node]
        while len(path) < 3 and len(varying := self._source.varying(path[-1])) == 1:
            path += varying
            if path[-1] not in self._pairs.partners:
                return
            if path[-1].op in self._rules.folds_into_producer[node.op]:
                self._fold(node, path[:0:-1])
                return
            if self._source.family(path[-1]) not in self._rules.commutative:
                return

    def _fold(self, node: Node, absorbers: list[Node]) -> None:
        held = self._matches[node].counterparts if node in self._matches else ()
        hosts = [partner for absorber in absorbers for partner in self._pairs.partners[absorber]]
        self._matches[node] = match = Match.onto("inferred", *dict.fromkeys([*held, *hosts]))
        match.folded_into = absorbers[0]

    def _lowers(self, node: Node, parts: list[Node]) -> bool:
        allowed = self._rules.lowerings.get(node.op)
        return allowed is not None and all(part.op in allowed for part in parts)

    def _merges(self, nodes: list[Node], whole: Node) -> bool:
        """Whether the operators are the parts of one, or a run of its kind."""
        source, family = self._source, self._partitioned.family(whole)
        return self._lowers(whole, nodes) or (
            family in self._rules.mergeable
            and all(source.family(node) == family for node in nodes)
            and all(source.varying(second) == [first] for first, second in pairwise(nodes))
        )

    def _replace(self, node: Node, new: list[Node], made: list[Node], reads_less: bool) -> None:
        """Match one operator that is gone to the new ones between the same neighbours."""
        constant = self._partitioned.constant
        parts = made or (new if self._source.family(node) in self._rules.insertable else [])
        parts = [part for part in parts if part not in constant] or parts
        if parts and self._lowers(node, parts):  # with the parts that work on its weights alone
            parts = list(dict.fromkeys([*parts, *(part for part in new if part in constant)]))
        elif len({part.placement for part in parts}) != 1 or reads_less:
            return
        self._matches[node] = match = Match.onto("inferred", *parts)
        match.note = f"became {', '.join(dict.fromkeys(part.op for part in parts))}"
        explained = {*parts, *made}
        self._mapping.inserted += [added for added in new if added not in explained]
