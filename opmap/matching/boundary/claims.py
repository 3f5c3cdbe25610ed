"""Regions that declare every value that they exchange.

Each region and each host operator claims the source operators between its results and its operands.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field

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
        return self.numbers.get(value, value)

    def needs(self, node: Node) -> Sequence[Node]:
        """The operands that must still be computed for a node. A folded Shape needs none."""
        return () if node in self.folded else node.operands[:1] if node in self.data_only else node.operands


def place_by_claims(mapping: Mapping, anchors: Anchors, rewrites: Rewrites | None = None) -> set[Node]:
    """Returns the source operators that no region can hold whole."""
    claims = _Claims(mapping, anchors, rewrites or Rewrites(constant_values(mapping.source, mapping.source.rules)))
    claims.place()
    claims.remove_unclaimed()
    return claims.barred


class _Claims:
    """A unit is a region or a host operator of the partitioned graph."""

    def __init__(self, mapping: Mapping, anchors: Anchors, rewrites: Rewrites) -> None:
        self.mapping, self.anchors, self.rewrites, self.rules = mapping, anchors, rewrites, mapping.source.rules
        self.anchored, self.barred = set(anchors.values.values()), set(anchors.on_host)
        self.owners: dict[Node, list[Node]] = {}
        self.visited: set[Node] = set()

    def place(self) -> None:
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
        """The units whose first operators may have begun elsewhere, as the parts of an expanded function can."""
        parts = {node for node in self.anchors.unmatched if node.op not in self.rules.insertable}
        found: set[Node] = set()
        for unit in self.mapping.partitioned if parts else ():
            for other in [producer(value) for value in unit.operands if value not in self.anchors.values]:
                is_apart = other.placement != unit.placement and not parts.isdisjoint([unit, other])
                if other.kind in ("operator", "opaque") and (is_apart or (other in found and other in parts)):
                    found.add(unit)
        return found - self.anchors.origins.keys()

    def _claim(self, unit: Node, skipped: Collection[Node] = ()) -> list[Node]:
        values = self.anchors.values
        given = {values[operand] for operand in unit.operands if operand in values}
        made = [values[result] for result in self.anchors.results(unit) if result in values]
        made = [value for value in made if producer(value) not in skipped]
        seeds = {producer(value): None for value in made if value not in given and value.kind != "input"}
        if unit.kind == "opaque":  # it may only change the layout of a host operator's result
            seeds = {node: None for node in seeds if node not in self.barred or node.op in self.rewrites.copied}
        if unit in self.anchors.origins:
            seeds[self.anchors.origins[unit]] = None
        # A value with no known origin hides where another unit's work ends, and this one's begins.
        hidden = {producer(value) for value in unit.operands if value not in values and value.kind != "constant"}
        shared = {values.get(value) for other in hidden for value in (*other.operands, *self.anchors.results(other))}
        numbers = {self.rewrites.number(value) for value in given}
        whole: set[Node] = set()  # all that they need is in this unit
        exclusive: set[Node] = set()  # they need a value that only this unit has
        for operator in (order := self._walk(seeds, given, numbers)):
            is_whole = True
            for operand in operator.operands[: 1 if operator in self.rewrites.data_only else None]:
                origin = producer(operand)
                is_given = operand in given or (origin not in whole and self.rewrites.number(operand) in numbers)
                if operand not in shared if is_given else origin in exclusive:
                    exclusive.add(operator)
                is_whole &= is_given or origin in whole or origin in self.rewrites.constant
            if is_whole:
                whole.add(operator)
        claimed = [node for node in order if node in seeds or node in exclusive or (node in whole and not hidden)]
        if unit.kind == "opaque" and (partial := [n for n in order if n.op in self.rewrites.joins and n not in whole]):
            # If a result is such a join, or a view of it, nothing tells which of its operands this unit computes.
            views = derived_values(order, lambda n: n.operands[:1] if n.op in self.rules.removable else [unit], partial)
            if not skipped and (open_seeds := views.intersection(seeds)):
                self.visited.difference_update(order)
                return self._claim(unit, open_seeds)
            claimed = [node for node in claimed if node not in views]
        if splits := [node for node in claimed if node.op in self.rewrites.splits and node.type is None]:
            inside = {*made, *[value for node in claimed for value in node.operands]}
            shared_out = {node for node in splits if not inside.issuperset(self.anchors.results(node))}
            claimed = [node for node in claimed if node not in shared_out]
        claimed = [node for node in claimed if not (hidden and node.op in self.rewrites.staged)]
        # An operator may do without sizes that this unit cannot compute. A later unit may still need them.
        self.visited -= self.rewrites.of_shapes.intersection(order).difference(claimed)
        return post_order(claimed, lambda node: self._unfolded_operands(node, given))

    def _walk(self, seeds: dict[Node, None], given: set[Node], numbers: set[Hashable]) -> list[Node]:
        """The operators that the seeds need and no other unit has, each after its operands."""

        def is_inside(value: Node) -> bool:
            origin = producer(value)
            if origin.kind != "operator" or value in given or origin in self.rewrites.constant:
                return False
            is_taken = origin in self.visited or origin in self.barred or value in self.anchored
            is_own = origin in seeds or origin.op in self.rewrites.copied
            return is_own or not (is_taken or self.rewrites.number(value) in numbers)

        def needs(node: Node) -> list[Node]:
            operands = [] if node.op in self.rules.shape_readers else self.rewrites.needs(node)
            return [producer(value) for value in reversed(operands) if is_inside(value)]

        order = post_order([node for node in reversed(seeds) if node.kind == "operator"], needs)
        self.visited.update(order)
        return order

    def _unfolded_operands(self, user: Node, given: set[Node]) -> list[Node]:
        """Operators on constants that are not folded run where their result is needed."""
        return [
            origin
            for value in user.operands
            if value in self.rewrites.constant and value not in given
            if (origin := producer(value)).kind == "operator" and origin not in self.rewrites.folded
            if origin.op in self.rewrites.copied or not (origin in self.owners or value in self.anchored)
        ]

    def _match(self, operator: Node, units: list[Node]) -> Match | None:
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
