"""Checking a match after it is made, so that a model which was edited and not rebuilt does not pass in silence.

Matching tolerates any difference between two graphs. Here each must be the work of a known rewrite. A rewrite leaves
unpaired operators behind, and is taken to have run on the whole model if it left any, anywhere.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from opmap.graph import Graph, Node
from opmap.graph.analyses import ValueNumbers
from opmap.graph.vocabulary import base_name
from opmap.matching.attributes import are_equal
from opmap.matching.mapping import Mapping, Mismatch
from opmap.wording import count, shorten

SIZE, SCALAR = "the result's shape", "a scalar operand"  # checked like attributes
_MOST_NAMED = 3
_MOST_CONVERSIONS = 4
_AXES = ("axis", "axes")


class KnownRewrites(NamedTuple):
    """What a compiler's passes can do to a model, beyond its format's `Rules`."""

    # Whether the operators that went and came show a rewrite after which only the attributes in `defaults` compare.
    is_overhaul: Callable[[set[str], set[str]], bool]
    becomes: dict[str, frozenset[str]]  # an operator, to those that can take its place
    # Whether an operator can leave no trace, given its operands' and users' operators, with "" for a constant.
    can_vanish: Callable[[Node, set[str]], bool]
    # An attribute, as `NAME` or `OPERATOR:NAME`, to the operators whose rewriting can change it.
    changed_with: dict[str, frozenset[str]]
    unchecked: frozenset[str]  # attributes that a pass may change by itself
    defaults: dict[str, str]  # of attributes that an operator keeps when it becomes another of its family


class Differences(NamedTuple):
    """What a matcher found, for the operators that the model's results need."""

    pairs: list[tuple[Node, Node]]  # a source operator and the partitioned one that it was taken for
    lost: list[Node]  # source operators with no partner
    gained: list[Node]  # partitioned ones
    constant: Collection[Node]  # of both graphs; folding may do anything to these
    rewired: list[tuple[Node, Node]]  # a source operator, and an operand whose partner its own partner does not read


def verify(mapping: Mapping, found: Differences, known: KnownRewrites) -> None:
    """Add a mismatch for each difference that no known rewrite explains, and make its operators unknown."""
    check = _Check(mapping, found, known)
    mapping.mismatches += check.changed()
    mapping.mismatches += check.exchanged() if check.is_overhaul else [*check.replaced(), *check.rewired()]
    if refuted := {node for mismatch in mapping.mismatches for node in mismatch.operators}:
        kept = [node for node, match in mapping.matches.items() if refuted.isdisjoint((node, match.folded_into))]
        mapping.matches = {node: mapping.matches[node] for node in kept}
        mapping.twins = {node: twin for node, twin in mapping.twins.items() if node not in refuted}


class _Check:
    def __init__(self, mapping: Mapping, found: Differences, known: KnownRewrites) -> None:
        self.mapping, self.found, self.known, self.rules = mapping, found, known, mapping.source.rules
        renamed = [pair for pair in found.pairs if pair[0].op != pair[1].op]
        self.old = {node.op for node in (*found.lost, *[pair[0] for pair in renamed]) if node not in found.constant}
        self.new = {node.op for node in (*found.gained, *[pair[1] for pair in renamed]) if node not in found.constant}
        self.is_overhaul = known.is_overhaul(self.old, self.new)
        self.absorbed: set[str] = set()  # operators that were moved into or out of their users' attributes
        rewritten = self.old | self.new
        self.unchecked = known.unchecked | {name for name, ops in known.changed_with.items() if ops & rewritten}

    def changed(self) -> Iterator[Mismatch]:
        """Paired operators that compute something else."""
        for before, after in self.found.pairs:
            if before not in self.found.constant and (found := self.differences(before, after)):
                clauses = [
                    f"{name} is {shorten(ours or 'unset')} in the source but {shorten(theirs or 'unset')} when compiled"
                    for name, ours, theirs in found
                    if self.unchecked.isdisjoint((name, f"{before.op}:{name}"))
                    if name in self.known.defaults or not self.is_overhaul
                ]
                if clauses:
                    yield Mismatch(", ".join(clauses[:2]), (before,))

    def differences(self, before: Node, after: Node) -> list[tuple[str, str, str]]:
        """Each attribute that differs, with its two values."""
        found = self.changed_attributes(before, after) if before.attrs != after.attrs else []
        for a, b in zip(before.operands, after.operands, strict=False) if before.op == after.op else ():
            if a.kind == b.kind == "constant" and a.op and b.op and not are_equal(a.op, b.op):
                found.append((SCALAR, a.op, b.op))
        # Another size is reported where it starts, and not at each operator that it reaches.
        if _is_resized(before, after) and not found:
            operands = zip(before.operands, after.operands, strict=False)
            if not any(_is_resized(a, b) for a, b in operands if a not in self.found.constant):
                found.append((SIZE, _shape(before), _shape(after)))
        return found

    def changed_attributes(self, before: Node, after: Node) -> list[tuple[str, str, str]]:
        defaults, names = self.known.defaults, [*{**before.attrs, **after.attrs}]
        if before.op != after.op:
            names = [name for name in names if name in defaults]
        data = {self.data_source(node) for node in (before, after)}
        if len(data) > 1 and not data.isdisjoint(self.rules.folds_into_consumer):  # as a pad does into `padding`
            names = [name for name in names if name not in self.rules.volatile]
            self.absorbed.update(data.intersection(self.rules.folds_into_consumer))
        values = [(name, *(node.attrs.get(name, defaults.get(name, "")) for node in (before, after))) for name in names]
        return [(name, a, b) for name, a, b in values if not are_equal(a, b, before if name in _AXES else None)]

    def data_source(self, node: Node) -> str:
        """The operator that gives a node its first operand, behind any casts and changes of layout."""
        for _ in range(_MOST_CONVERSIONS):
            if not node.operands or (node := node.operands[0]).op not in self.rules.insertable:
                break
        return node.op

    def replaced(self) -> Iterator[Mismatch]:
        """Kinds of operators of which one graph has more than the other, or in other sizes."""
        found, source, lowerings = self.found, self.mapping.source, self.rules.lowerings
        lost, gained = self.by_family(found.lost), self.by_family(found.gained)
        parts = self.families(self.rules.insertable.union(self.absorbed, *map(self.parts, self.old)))
        wholes = self.new & lowerings.keys()
        explained = {op for op in self.old if self.families(self.parts(op)) & self.families(self.new)}
        missing = [node for node in found.lost if node.op not in explained and self.is_needed(node, *wholes)]
        extra = [
            node
            for node in found.gained
            if node not in found.constant and self.family(node.op) not in parts
            if self.old.isdisjoint(lowerings.get(node.op, ())) and not self.is_reassociated(node)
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
        if SIZE not in self.unchecked:
            yield from self.resized(self.by_family(extra), lost)

    def resized(self, gained: dict[str, list[Node]], lost: dict[str, list[Node]]) -> Iterator[Mismatch]:
        """Kinds of operators that went unpaired because one of them has another size."""
        for family, nodes in gained.items():
            sizes = {node.type and node.type.elements for node in lost.get(family, ())}
            odd = next((node for node in nodes if node.type and node.type.elements not in {*sizes, None}), None)
            if odd and sizes and None not in sizes and len(nodes) <= len(lost[family]):
                cause = f"the compiled model has one of shape {_shape(odd)}, and the source does not"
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
            allowed = self.families({node.op, *self.parts(node.op), *self.rules.insertable})
            if self.family(op) not in allowed and self.is_needed(node, op):
                yield Mismatch(f"not in the compiled model, which has {op} instead", (node,))

    def is_needed(self, node: Node, *wholes: str) -> bool:
        """Whether a lost operator must have left a trace, unless it is a part of one of `wholes`."""
        is_part = any(self.family(node.op) in self.families(self.rules.lowerings.get(op, ())) for op in wholes)
        is_folded = node in self.mapping.matches and self.mapping.matches[node].folded_into is not None
        return not (node in self.found.constant or is_part or is_folded or self.can_vanish(node))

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

    def rewired(self) -> Iterator[Mismatch]:
        kept = [pair for pair in self.found.rewired if pair[1].op not in self.rules.folds_into_consumer]
        if users := {user: None for user, operand in kept if not self.can_vanish(operand)}:
            yield Mismatch("other values are read in the compiled model", (*users,))

    def can_vanish(self, node: Node) -> bool:
        neighbours = {
            "" if each in self.found.constant else each.op
            for each in (*node.operands, *self.mapping.source.users(node))
        }
        return (
            node.op in self.rules.removable
            or node.op in self.rules.annotations
            or self.known.can_vanish(node, neighbours)
        )

    def parts(self, op: str) -> frozenset[str]:
        return self.rules.lowerings.get(op, frozenset()) | self.known.becomes.get(op, frozenset())

    def family(self, op: str) -> str:
        return self.rules.aliases.get(op, op)

    def families(self, ops: Collection[str]) -> set[str]:
        return set(map(self.family, ops))

    def by_family(self, nodes: list[Node]) -> dict[str, list[Node]]:
        found = defaultdict(list)
        for node in nodes:
            found[self.family(node.op)].append(node)
        return dict(found)


def _is_resized(before: Node, after: Node) -> bool:
    if before.type == after.type or not (before.type and after.type):
        return False
    return None not in (sizes := (before.type.elements, after.type.elements)) and sizes[0] != sizes[1]


def _shape(node: Node) -> str:
    return str(list(node.type.shape or ())) if node.type else ""
