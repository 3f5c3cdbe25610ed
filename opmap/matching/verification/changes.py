"""Paired operators whose attributes, scalars or sizes differ."""

from collections.abc import Iterator

from opmap.graph import Node
from opmap.mapping import Mismatch
from opmap.matching.attributes import are_equal
from opmap.matching.verification.records import SCALAR, SIZE
from opmap.matching.verification.traces import MOST_SKIPPED, Traces
from opmap.wording import shorten

_AXES = ("axis", "axes")


class PairCheck:
    def __init__(self, traces: Traces) -> None:
        self.traces, self.found, self.known, self.rules = traces, traces.found, traces.known, traces.rules
        self.absorbed: set[str] = set()  # operators that were moved into or out of their users' attributes

    def changed(self) -> Iterator[Mismatch]:
        """Paired operators that compute something else."""
        # These may have taken in an operand that stays for its other users. The check of operands judges that.
        merged = {each.user for each in self.found.rewired if self.traces.family(each.user.op) in self.rules.mergeable}
        for before, after in self.found.pairs:
            if (
                before not in self.found.constant
                and before not in merged
                and (found := self.differences(before, after))
            ):
                clauses = [
                    f"{name} is {shorten(ours or 'unset')} in the source but {shorten(theirs or 'unset')} when compiled"
                    for name, ours, theirs in found
                    if self.traces.unchecked.isdisjoint((name, f"{before.op}:{name}"))
                    if name in self.known.defaults or not self.traces.is_overhaul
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
                found.append((SIZE, shape_text(before), shape_text(after)))
        return found

    def changed_attributes(self, before: Node, after: Node) -> list[tuple[str, str, str]]:
        defaults, names = self.known.defaults, [*{**before.attrs, **after.attrs}]
        if before.op != after.op:
            names = [name for name in names if name in defaults]
        data = {self.data_source(node) for node in (before, after)}
        if len(data) > 1 and not data.isdisjoint(self.rules.folds_into_consumer):  # as a pad does into `padding`
            names = [name for name in names if name not in self.rules.volatile]
            self.absorbed.update(data.intersection(self.rules.folds_into_consumer))
        values = [(name, self.attribute(before, name), self.attribute(after, name)) for name in names]
        typed = before if before.operands and before.operands[0].type else after  # a negative axis needs the rank
        return [(name, a, b) for name, a, b in values if not are_equal(a, b, typed if name in _AXES else None)]

    def attribute(self, node: Node, name: str) -> str:
        """Its value, or else the default that the printer left out."""
        defaults, omitted = self.known.defaults, self.known.omitted
        return node.attrs.get(name) or omitted.get(f"{node.op}:{name}") or omitted.get(name) or defaults.get(name, "")

    def data_source(self, node: Node) -> str:
        """The operator that gives a node its first operand, behind any casts and changes of layout."""
        for _ in range(MOST_SKIPPED):
            if not node.operands or (node := node.operands[0]).op not in self.rules.insertable:
                break
        return node.op


def _is_resized(before: Node, after: Node) -> bool:
    if before.type == after.type or not (before.type and after.type):
        return False
    return None not in (sizes := (before.type.elements, after.type.elements)) and sizes[0] != sizes[1]


def shape_text(node: Node) -> str:
    return str(list(node.type.shape or ())) if node.type else ""
