"""Replaying the log's rewrites, to learn which source operators each node of the toolkit's graph does the work of.

A rewrite lists only names. So the replay knows no rule's pattern: it hands the work of the nodes that vanish to the
nodes that appear or, failing those, to the nodes that stay. The nodes that vanish without either are left to `binding`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from opmap.compilers.rknn.log import FOLDING, Rewrite
from opmap.compilers.rknn.naming import LAYOUT, mover_kind, node_names, stems
from opmap.graph import Graph, Node, Step
from opmap.graph.analyses import producer
from opmap.mapping import FOLDED

# Rules that delete what has no effect. `remove_parallel_*` is none of them: it keeps one of several equal nodes.
_DELETES = re.compile(r"remove_(?!parallel)|bypass_|convert_\w+_to_reshape$")
_NO_EFFECT, _MERGED = "it has no effect", "merged with another change of layout"


@dataclass(eq=False)
class Part:
    """A node of the toolkit's graph. One without members is inserted, for the operator that it serves."""

    name: str
    members: dict[Node, None] = field(default_factory=dict)  # an ordered set of source operators
    serves: Node | None = None
    mover: str | None = None  # see `naming.mover_kind`

    @property
    def computes(self) -> bool:
        """Whether it does more than change a layout."""
        if self.mover in LAYOUT or not self.members:
            return not self.mover
        return any(member.op not in LAYOUT for member in self.members)


class Replay:
    def __init__(self, source: Graph, operators: Iterable[Node], kinds: dict[str, str]) -> None:
        """`operators` are those that reach the toolkit's rewriter. `kinds` has those of the final nodes, by name."""
        self.source, self._kinds = source, kinds
        self.parts: dict[str, Part] = {}  # the graph as it is now
        self.removed: dict[Node, str] = {}  # with a note on why
        self.absorbed: list[tuple[Part, str]] = []  # by a neighbour that the log does not name; each with the rule
        self.shared: set[Node] = set()  # operators that went into several parts, without a sign of which has which
        self.strangers: list[str] = []  # nodes that the log removes, but that neither it nor the source has made
        self.swapped = defaultdict[Node, set[Node]](set)  # the operators that each has changed places with
        self.trails = defaultdict[Node, list[Step]](list)
        self.names = node_names(source)
        for operator in operators:
            self.parts.setdefault(self.names[operator], Part(self.names[operator])).members[operator] = None
        self.tensors = {value.tensor: value for value in source if value.tensor}
        self._known = {name: Part("", {operator: None}) for operator, name in self.names.items()}

    def apply(self, rewrite: Rewrite) -> None:
        rule, added = rewrite.rule, dict.fromkeys(rewrite.added)
        for name in rewrite.removed:
            if name not in self._known:
                self._adopt(name)
        old = [self.parts.pop(name) for name in rewrite.removed if name in self.parts]
        kept, gone = [part for part in old if part.name in added], [part for part in old if part.name not in added]
        self.parts.update((part.name, part) for part in kept)
        new = [Part(name, mover=mover_kind(name, self._kinds.get(name))) for name in added if name not in self.parts]
        touched = {member: None for part in old for member in part.members}
        for part in new:
            part.serves = self._served(rule, part, old) if old else self.beside(new[-1].name, rule)
        for part in gone:
            self._hand_on(rule, part, gone, kept, new)
        for part in new:
            self.parts[part.name] = self._known[part.name] = part
        for member in touched:
            became = tuple(part.name for part in (*kept, *new) if member in part.members)
            self.trails[member].append(Step(rule, became))
            self.swapped[member].update(touched if rule.startswith("swap_") else ())
        if new and not old and (served := new[-1].serves):
            self.trails[served].append(Step(rule, tuple(f"{part.name} (inserted)" for part in new)))

    def _adopt(self, name: str) -> None:
        """When it upgrades an old Softmax, the toolkit puts a Reshape on each side without a line in the log."""
        if (mover := mover_kind(name)) and (served := self.beside(name)):
            self.parts[name] = self._known[name] = Part(name, serves=served, mover=mover)
        else:
            self.strangers.append(name)

    def _hand_on(self, rule: str, part: Part, gone: list[Part], kept: list[Part], new: list[Part]) -> None:
        """Give a vanished node's work to its heirs, or record why it has none."""
        if rule == FOLDING or (not new and _DELETES.match(rule)):
            note = FOLDED if rule == FOLDING else _NO_EFFECT if part.computes or "invalid" in rule else _MERGED
            self.removed.update(dict.fromkeys(part.members, _NO_EFFECT if kept and rule != FOLDING else note))
        elif heirs := _heirs(rule, part, gone, kept, new):
            for heir, members in _divided(rule, part, heirs).items():
                heir.members.update(dict.fromkeys(members))
            if len(heirs) > 1 and sum(other.computes for other in gone) + len(kept) > 1:
                self.shared.update(part.members)
        elif part.members and part.computes:
            self.absorbed.append((part, rule))
        else:
            self.removed.update(dict.fromkeys(part.members, _MERGED))

    def _served(self, rule: str, part: Part, old: list[Part]) -> Node | None:
        """The operator for whose sake a rewrite adds a node. Of several that a merged node serves, the nearest."""
        if working := [member for each in old if each.computes for member in each.members]:
            return lead(self.source, working)
        inherited = [each.serves for each in old if each.serves]
        if not (place := self.beside(part.name, rule)) or not inherited:
            return place or next(iter(inherited), None)
        return min(inherited, key=lambda operator: abs(operator.line - place.line))

    def beside(self, name: str, rule: str = "") -> Node | None:
        """The operator that an inserted node serves, by the node or tensor that it is named after."""
        for stem, suffix in stems(name):
            if value := self.tensors.get(stem):
                users = [] if suffix.startswith(("-", "_rsO")) else list(self.source.users(value))
                found = max(users, key=lambda user: user.op.lower() in rule, default=producer(value))
                return found if found.kind == "operator" else None
            if part := self._known.get(stem):
                return lead(self.source, list(part.members)) if part.members else part.serves
        return None


def lead(source: Graph, operators: list[Node]) -> Node:
    """The one that stands for a group: the first with multiply-accumulates, or else the first that computes."""
    return max(operators, key=lambda each: (bool(source.rules.macs.known(each.op)), each.op not in LAYOUT))


def _divided(rule: str, part: Part, heirs: list[Part]) -> dict[Part, list[Node]]:
    """The operators that each heir takes. `MatMul#2_add` takes back the Add that had been fused into `MatMul#1`.

    The sum of a convolution's tiles is named likewise, but is part of the convolution.
    """
    last = {f"_{member.op.lower()}": member for member in sorted(part.members, key=lambda member: member.line)}
    own = {heir: [last[suffix]] for heir in heirs for suffix in last if heir.name.endswith(suffix)}
    rest = [member for member in part.members if [member] not in own.values()]
    if not rest or len(own) == len(heirs) or rule.startswith("tiling_"):
        return {heir: list(part.members) for heir in heirs}
    return {heir: own.get(heir, rest) for heir in heirs}


def _heirs(rule: str, part: Part, gone: list[Part], kept: list[Part], new: list[Part]) -> list[Part]:
    """The nodes that take over from one that a rewrite removed. The first choice that has any counts."""
    names, ops = {other.name for other in gone}, {member.op for member in part.members}
    parents = {each: next((stem for stem, _ in stems(each.name) if stem in names), None) for each in new}
    workers, staying = [each for each in new if not each.mover], [each for each in kept if each.computes]
    if part.members and part.computes:
        choices = [
            [each for each in new if {each.mover} == ops],  # a Concat that comes back under a tensor's name
            [each for each in workers if parents[each] in (part.name, None)],
            workers,
            staying,
            new,
            kept,
        ]
    else:
        movers = [each for each in (*new, *kept) if each not in workers and each not in staying]
        choices = [
            [each for each in new if parents[each] == part.name][:1],
            *([workers, staying] if rule.startswith(("fuse_", "replace_")) and part.members else []),
            movers if len(movers) == 1 else [],
            workers if part.members else [],
        ]
    return next(filter(None, choices), [])
