"""The root of a kernel that has no telling name, from the origins of its operands."""

from collections.abc import Hashable
from functools import cached_property

from opmap.compilers.onnxruntime.fusions import CONVERSIONS, fusion, performs
from opmap.compilers.onnxruntime.optimiser import COPIED
from opmap.compilers.onnxruntime.tracing.origins import Origins
from opmap.graph import Node

_MOST_CANDIDATES = 64  # keeps a value with very many users linear
_LONGEST = 16  # conversions in a row


class Search:
    def __init__(self, origins: Origins) -> None:
        self.origins = origins

    def root(self, kernel: Node) -> Node | None:
        """The one source operator of the kernel's kind on the same values, or else the one that is most like it."""
        origins, found = self.origins, fusion(kernel.op)
        operands = self._operands(kernel)
        if not operands or not all(value in origins for value in operands):
            return None
        first, bases = origins[operands[0]], {origins.base(origins[value]) for value in operands}
        ops = sorted(op for op in found.core if performs(kernel.op, op)) if found else [kernel.op]
        if kernel.op == "QuickGelu":  # x * Sigmoid(x), which follows most convolutions in some networks
            ops.append("Sigmoid")
        users = [self._users.get((op, origins.base(first)), []) for op in ops]
        if sum(map(len, users)) > _MOST_CANDIDATES:
            return None
        likeness = {
            user: self._likeness(kernel, user)
            for same in users
            for user in same
            if user not in origins.taken or user.op in COPIED
            if bases.issuperset(map(origins.base, self._operands(user)))
            if self._can_become(user, kernel, first)
        }
        most = max(likeness.values(), default=None)
        best = [user for user in likeness if likeness[user] == most]
        return best[0] if len({origins.rewrites.number(user) for user in best}) == 1 else None

    def _can_become(self, operator: Node, kernel: Node, first: Node) -> bool:
        """Whether an operator's operands and result type allow it to be the root of a kernel that reads `first`."""
        is_same_type = operator.op == kernel.op != "Conv"  # a Conv gains an operand when it takes in a sum
        if is_same_type and len(self._operands(operator)) != len(self._operands(kernel)):
            return False
        if kernel.op in CONVERSIONS and not self._is_next(operator, first):
            return False
        return operator.attrs.get("to") in (kernel.attrs.get("to"), "float16")  # which the CPU may widen

    def _operands(self, node: Node) -> list[Node]:
        """Return the operands that are no constants, or else the first."""
        return self.origins.data(node) or node.operands[:1]

    def _is_next(self, conversion: Node, value: Node) -> bool:
        """Whether a conversion is the first of its type after a value."""
        number, operand = self.origins.rewrites.number, conversion.operands[0]
        for _ in range(_LONGEST):
            if number(operand) == number(value):
                return True
            if operand.op == conversion.op or not (earlier := self.origins.converted(operand)):
                break
            operand = earlier
        return False

    def _likeness(self, kernel: Node, operator: Node) -> tuple[int, int, int]:
        """How many constants, operands in their places and attributes the two share."""
        origins = self.origins
        names = {value.tensor for value in kernel.operands if value.tensor and value in origins.constant}
        contents = [origins.optimised.contents.get(value) for value in kernel.operands]
        stored = [value.operands[0] if value.op in COPIED and value.operands else value for value in operator.operands]
        pairs = zip(self._operands(kernel), self._operands(operator), strict=False)
        return (
            sum(value.tensor in names or origins.source.contents.get(value, False) in contents for value in stored),
            sum(origins.base(origins[ours]) == origins.base(theirs) for ours, theirs in pairs),
            len(kernel.attrs.items() & operator.attrs.items()),
        )

    @cached_property
    def _users(self) -> dict[tuple[str, Hashable], list[Node]]:
        """Source operators by their type and the base of each operand."""
        users: dict[tuple[str, Hashable], list[Node]] = {}
        for node in self.origins.source.operators:
            for base in dict.fromkeys(map(self.origins.base, self._operands(node))):
                users.setdefault((node.op, base), []).append(node)
        return users
