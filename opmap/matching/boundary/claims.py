"""Matching for regions that declare every value that they exchange.

Each region and each host operator claims the source operators between its results and its operands.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from opmap.graph import Node
from opmap.graph.analyses import constant_values, derived_values, live_values, post_order, producer
from opmap.mapping import DEAD, FOLDED, Mapping, Match
from opmap.matching.boundary.anchors import Anchors


@dataclass
class Rewrites:
    """What a compiler did to the source's operators, other than move them."""

    constant: set[Node]  # values that do not depend on the model's inputs
    folded: set[Node] = field(default_factory=set)  # those of them that became constants
    of_shapes: set[Node] = field(default_factory=set)  # operators on constants and shapes only
    identities: dict[Node, Node] = field(default_factory=dict)  # operators with no effect, to the value passed on
    numbers: dict[Node, int] = field(default_factory=dict)  # value numbers, if it merges duplicates
    data_only: set[Node] = field(default_factory=set)  # their operands after the first became constants
    copied: frozenset[str] = frozenset()  # operators that are copied for each user
    staged: frozenset[str] = frozenset()  # lowered to a step for each operand, so that a region can end inside one
    joins: frozenset[str] = frozenset()  # a region may write only a part of their result
    splits: frozenset[str] = frozenset()  # each of their results may be made in another region
    keeps_unused: bool = False  # whether operators that no output needs are compiled all the same

    def number(self, value: Node) -> Hashable:
        """Return a key that is equal for values which the compiler merges."""
        return self.numbers.get(value, value)

    def needs(self, node: Node) -> Sequence[Node]:
        """The operands that must still be computed for a node. A folded Shape needs none."""
        return () if node in self.folded else node.operands[:1] if node in self.data_only else node.operands


def place_by_claims(mapping: Mapping, anchors: Anchors, rewrites: Rewrites | None = None) -> set[Node]:
    """Match each source operator to the units that claim it. Return the operators that no region can hold whole."""
    claims = _Claims(mapping, anchors, rewrites or Rewrites(constant_values(mapping.source, mapping.source.rules)))
    claims.place()
    claims.remove_unclaimed()
    return claims.barred


class _Border(NamedTuple):
    """The values that one unit exchanges with the rest of the graph."""

    given: set[Node]  # the source values that it reads
    given_numbers: set[Hashable]  # their value numbers
    made: list[Node]  # the source values that it returns
    # The units that compute its operands of unknown origin. Such an operand hides where this unit's work begins.
    hidden: set[Node]


class _Claims:
    """A unit is a region or a host operator of the partitioned graph."""

    def __init__(self, mapping: Mapping, anchors: Anchors, rewrites: Rewrites) -> None:
        self.mapping, self.anchors, self.rewrites, self.rules = mapping, anchors, rewrites, mapping.source.rules
        self.anchored = set(anchors.values.values())  # the source values that the partitioned graph shows
        self.barred = set(anchors.on_host)  # the source operators that no region can hold whole
        self.owners: dict[Node, list[Node]] = {}  # the units that claim each source operator
        self.visited: set[Node] = set()  # the source operators that an earlier unit has walked through

    def place(self) -> None:
        """Let each unit claim operators, in the order of execution. An operator that spans two units gets no match."""
        inserted, continuing = set(self.anchors.inserted), self._continuing()
        split: set[Node] = set()
        for unit in self.mapping.partitioned:
            if unit.kind in ("operator", "opaque") and unit not in inserted:
                for operator in (claimed := dict.fromkeys(self._claim(unit))):
                    self.owners.setdefault(operator, []).append(unit)
                    origins = map(producer, operator.operands if unit in continuing else ())
                    if not all(origin in claimed or origin in self.rewrites.constant for origin in origins):
                        split.add(operator)
        self.barred |= split
        for operator, units in self.owners.items():
            if operator not in split and (match := self._match(operator, units)):
                self.mapping.matches[operator] = match

    def remove_unclaimed(self) -> None:
        """Mark as removed what no region or host operator claimed, wherever the reason is plain."""
        source, matches, rewrites = self.mapping.source, self.mapping.matches, self.rewrites
        placed = [node for node, match in matches.items() if match.placements]
        kept = {rewrites.number(node): node for node in placed if node not in rewrites.identities}
        roots = [*placed, *source.all_outputs]
        roots += [node for node in source.operators if rewrites.keeps_unused and not source.users(node)]
        live = live_values(roots, rewrites.needs)
        for node in [node for node in source.operators if node not in matches and node not in self.barred]:
            if node in rewrites.folded:
                matches[node] = Match("inferred", note=FOLDED if node.operands else None)
            elif node in rewrites.identities:
                matches[node] = Match("inferred", note="has no effect")
            elif twin := kept.get(rewrites.number(node)):
                # Inside a region, nothing tells which of the two was kept.
                matches[node] = Match.onto("inferred", *[n for n in matches[twin].counterparts if n.kind == "opaque"])
                matches[node].note = f"merged with its duplicate {twin.id}"
            elif node not in live and (node.tensor or node.operands):
                matches[node] = Match("inferred", note=DEAD)

    def _continuing(self) -> set[Node]:
        """Return the units whose first operator may have begun in another unit.

        That happens if the compiler expands a function into parts, and places only some of the parts on the host.
        """
        parts = {node for node in self.anchors.unmatched if node.op not in self.rules.insertable}
        found: set[Node] = set()
        for unit in self.mapping.partitioned if parts else ():
            for other in [producer(value) for value in unit.operands if value not in self.anchors.values]:
                is_apart = other.placement != unit.placement and not parts.isdisjoint([unit, other])
                if other.kind in ("operator", "opaque") and (is_apart or (other in found and other in parts)):
                    found.add(unit)
        return found - self.anchors.origins.keys()

    def _claim(self, unit: Node, skipped: Collection[Node] = ()) -> list[Node]:
        """Return the source operators that a unit certainly holds, ignoring the results that `skipped` compute."""
        border = self._border(unit, skipped)
        seeds = self._seeds(unit, border)
        order = self._walk(seeds, border)
        whole, exclusive = self._classify(order, border)
        claimed = [
            node for node in order if node in seeds or node in exclusive or (node in whole and not border.hidden)
        ]
        partial = self._partial_joins(unit, order, whole)
        if not skipped and (open_seeds := partial.intersection(seeds)):
            # Nothing tells which operands of such a join this unit computes, so start again without that result.
            self.visited.difference_update(order)
            return self._claim(unit, open_seeds)
        claimed = self._without_shared_splits([node for node in claimed if node not in partial], border)
        if border.hidden:
            claimed = [node for node in claimed if node.op not in self.rewrites.staged]
        # An operator may do without sizes that this unit cannot compute. A later unit may still need them.
        self.visited -= self.rewrites.of_shapes.intersection(order).difference(claimed)
        return post_order(claimed, lambda node: self._unfolded_operands(node, border.given))

    def _border(self, unit: Node, skipped: Collection[Node]) -> _Border:
        values = self.anchors.values
        given = {values[operand] for operand in unit.operands if operand in values}
        made = [values[result] for result in self.anchors.results(unit) if result in values]
        return _Border(
            given,
            set(map(self.rewrites.number, given)),
            [value for value in made if producer(value) not in skipped],
            {producer(value) for value in unit.operands if value not in values and value.kind != "constant"},
        )

    def _seeds(self, unit: Node, border: _Border) -> dict[Node, None]:
        """Return the source operators to walk back from: those that compute the unit's results."""
        seeds = {producer(value): None for value in border.made if value not in border.given and value.kind != "input"}
        if unit.kind == "opaque":  # a region may only change the layout of a host operator's result
            seeds = {node: None for node in seeds if node not in self.barred or node.op in self.rewrites.copied}
        if unit in self.anchors.origins:
            seeds[self.anchors.origins[unit]] = None
        return seeds

    def _classify(self, order: list[Node], border: _Border) -> tuple[set[Node], set[Node]]:
        """Return the operators that the unit can compute from its operands alone, and those that no other unit can."""
        rewrites, values = self.rewrites, self.anchors.values
        # The hidden units have these values too, so an operator that reads one may be in either place.
        shared = {values.get(v) for other in border.hidden for v in (*other.operands, *self.anchors.results(other))}
        whole: set[Node] = set()
        exclusive: set[Node] = set()
        for operator in order:
            is_whole = True
            for operand in operator.operands[: 1 if operator in rewrites.data_only else None]:
                origin = producer(operand)
                if operand in border.given or (
                    origin not in whole and rewrites.number(operand) in border.given_numbers
                ):
                    is_exclusive = operand not in shared
                else:
                    is_exclusive = origin in exclusive
                    is_whole &= origin in whole or origin in rewrites.constant
                if is_exclusive:
                    exclusive.add(operator)
            if is_whole:
                whole.add(operator)
        return whole, exclusive

    def _partial_joins(self, unit: Node, order: list[Node], whole: set[Node]) -> set[Node]:
        """Return the joins, such as concatenations, of which a region writes only a part, and the views of them."""
        joins = [node for node in order if node.op in self.rewrites.joins and node not in whole]
        if unit.kind != "opaque" or not joins:
            return set()
        # The unit is never derived, so it stands for the operands of any operator that is no view.
        return derived_values(
            order, lambda node: node.operands[:1] if node.op in self.rules.removable else [unit], joins
        )

    def _without_shared_splits(self, claimed: list[Node], border: _Border) -> list[Node]:
        """Leave out each split with a result that the unit neither reads nor returns: another unit computes that."""
        splits = [node for node in claimed if node.op in self.rewrites.splits and node.type is None]
        if not splits:
            return claimed
        inside = {*border.made, *[value for node in claimed for value in node.operands]}
        shared = {node for node in splits if not inside.issuperset(self.anchors.results(node))}
        return [node for node in claimed if node not in shared]

    def _walk(self, seeds: dict[Node, None], border: _Border) -> list[Node]:
        """Return the operators that the seeds need and no other unit holds, each after its operands."""

        def is_inside(value: Node) -> bool:
            origin = producer(value)
            if origin.kind != "operator" or value in border.given or origin in self.rewrites.constant:
                return False
            is_taken = origin in self.visited or origin in self.barred or value in self.anchored
            is_own = origin in seeds or origin.op in self.rewrites.copied
            return is_own or not (is_taken or self.rewrites.number(value) in border.given_numbers)

        def needs(node: Node) -> list[Node]:
            operands = [] if node.op in self.rules.shape_readers else self.rewrites.needs(node)
            return [producer(value) for value in reversed(operands) if is_inside(value)]

        order = post_order([node for node in reversed(seeds) if node.kind == "operator"], needs)
        self.visited.update(order)
        return order

    def _unfolded_operands(self, user: Node, given: set[Node]) -> list[Node]:
        """Return the operators on constants that a user reads and that were not folded. They run where it does."""
        return [
            origin
            for value in user.operands
            if value in self.rewrites.constant and value not in given
            if (origin := producer(value)).kind == "operator" and origin not in self.rewrites.folded
            if origin.op in self.rewrites.copied or not (origin in self.owners or value in self.anchored)
        ]

    def _match(self, operator: Node, units: list[Node]) -> Match | None:
        """Return the match of an operator that some units claim, or None if their claims do not settle it."""
        counterparts = self.anchors.hosts.get(operator, [])
        if regions := [unit for unit in units if unit.kind == "opaque"]:
            if operator in self.rewrites.identities:
                return Match("inferred", note="has no effect")
            return Match.onto("boundary", *regions, *counterparts)
        if counterparts or operator in self.barred:
            return None  # it has its match already, or cannot have one
        unit, rules = units[0], self.rules
        origin = self.anchors.origins.get(unit)
        into = rules.folds_into_consumer.get(operator.op, ()), rules.folds_into_producer.get(operator.op, ())
        if operator.op == unit.op and not origin:
            return Match.onto("boundary", unit)
        if any(unit.op in ops for ops in into):
            return Match("inferred", (unit.placement,), (unit,), origin, None if origin else f"became {unit.op}")
        if operator.op in rules.removable or operator in self.rewrites.of_shapes:
            return Match("boundary")
        if not origin:
            return Match("inferred", (unit.placement,), (unit,), note=f"became {unit.op}")
        return None
