"""Which source operator or tensor a name in the optimised graph comes from."""

import re
from collections.abc import Iterable

from opmap.compilers.onnxruntime.fusions import HELPERS, may_hold
from opmap.graph import Graph, Node
from opmap.graph.analyses import producer

# What a rewrite appends to the name of a node that it replaces. A token makes the new name unique.
_SUFFIX = re.compile(r"(?:_token_\d+|/\w+Fusion/?|/duplicated|_new_reshape|_transformed)$")
_PREFIX = re.compile(r"^(?:_if_(?:then|else)_branch_|fused )+")
# DirectML names an operator with an activation after both: fused op (#0 'conv') + (#1 'relu')
_WITH_ACTIVATION = re.compile(r"fused op \(#\d+ '(.*)'\) \+ \(#\d+(?: '.*')?\)")
_BLOCKED = re.compile(r"(?:_bn|_mul)?_nchwc$")  # after the name of a tensor that the node computes
_WIDENED = "InsertedPrecisionFreeCast_"  # before the name of a float16 tensor, for its copy in float32
_MOST_SUFFIXES = 8
# Parts of the names that the optimiser gives to tensors of its own.
_GENERATED = re.compile(r"^(?:_|reorder|Inserted)|_token_\d|_out\d+$|_arg$|Fusion|/duplicated|_(?:pre_q|post_dq)")


class Names:
    """A name is unique only within its function, and one that several inlined copies have settles nothing."""

    def __init__(self, source: Graph) -> None:
        named = [node for node in source.operators if node.name]
        self._operators = _Index((node.name or "", node) for node in named)
        self._inlined = _Index((f"_inlfunc_{n.function}_{n.name}", n) for n in named if n.function != "main")
        self._tensors = _Index((node.tensor, node) for node in source if node.tensor and node.kind != "constant")

    def value(self, tensor: str | None, function: str = "") -> Node | None:
        """The source value that a tensor of this name holds."""
        return self._tensors.find(tensor.removeprefix(_WIDENED), function) if tensor else None

    def find(self, name: str | None, op: str, function: str = "") -> Node | None:
        """The source operator that a node of this name and type is named after. It is one of the node's members."""
        if op in HELPERS and (name or "").startswith(f"{op}_token_"):  # one more of the optimiser's own
            return self._operators.find(name or "", function)
        for stem in _stems(name or ""):
            if (blocked := _BLOCKED.search(stem)) and (value := self._blocked(stem, blocked.start(), function)):
                return producer(value)
            if found := self._operators.find(stem, function) or self._inlined.find(stem, function):
                # The optimiser names a node of its own after its type, and an exporter may have done the same.
                is_generated = stem == op or op in HELPERS
                return found if found.op == op or not is_generated or may_hold(op, found.op) else None
        return None

    def is_generated(self, name: str | None) -> bool:
        """Whether a node's name comes from no source node's, not even from an empty or a repeated one."""
        return all(stem and stem not in self._operators and stem not in self._inlined for stem in _stems(name or ""))

    def lacking_tensor(self, name: str) -> str | None:
        """The tensor that a kernel of the blocked layout is named after, if neither source nor optimiser has it."""
        base = stem(name)
        if not (blocked := _BLOCKED.search(base)):
            return None
        tensor = base[: blocked.start()]
        is_known = any(each in self._tensors for each in (tensor, base.removesuffix("_nchwc")))
        return None if is_known or not self.is_generated(tensor) or _GENERATED.search(tensor) else tensor

    def _blocked(self, stem: str, end: int, function: str) -> Node | None:
        """The tensor's own name may end in `_bn`. One whose layout was changed before is named after its operator."""
        names = stem.removesuffix("_nchwc"), stem[:end]
        found = [self.value(name, function) for name in names] + [self._operators.find(names[1], function)]
        return next(filter(None, found), None)


def stem(name: str) -> str:
    """A node's name without all that the optimiser may have added."""
    return _stems(name)[-1]


def _stems(name: str) -> list[str]:
    """The name, and what is left as each addition is taken off."""
    if fused := _WITH_ACTIVATION.fullmatch(name):
        name = fused[1]
    stems = [name]
    while len(stems) <= _MOST_SUFFIXES and (suffix := _SUFFIX.search(stems[-1])):
        stems.append(stems[-1][: suffix.start()])
    return stems + [_PREFIX.sub("", each) for each in stems] if _PREFIX.match(name) else stems


class _Index(dict[str, Node | None]):
    """None for a name that several nodes have."""

    def __init__(self, named: Iterable[tuple[str, Node]]) -> None:
        self._repeated: dict[tuple[str, str], Node | None] = {}
        for name, node in named:
            if name not in self:
                self[name] = node
                continue
            for each in filter(None, (self[name], node)):
                key = each.function, name
                self._repeated[key] = None if key in self._repeated else each
            self[name] = None

    def find(self, name: str, function: str) -> Node | None:
        return self.get(name) or self._repeated.get((function, name))
