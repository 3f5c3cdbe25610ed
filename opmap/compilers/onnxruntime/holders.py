"""Finds the kernels of a listing that can hold each source operator.

A kernel is named after one operator at most. If its type allows, it can also hold that operator's *loose* neighbours:
operators that no kernel is named after. A kernel that is named after no operator can hold any loose ones that fit its
type.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator
from functools import cache

from opmap.compilers.onnxruntime.fusions import HELPERS, QUANTISERS, fusion, may_hold, performs
from opmap.compilers.onnxruntime.kernels import Kernel
from opmap.compilers.onnxruntime.names import Names, stem
from opmap.formats.onnx.graph import MAIN
from opmap.graph import Graph, Node
from opmap.graph.analyses import live_values, producer
from opmap.matching.boundary.claims import Rewrites

_EXPANSION = re.compile(r"_inlfunc_([A-Za-z]+)")  # a part of an operator that the runtime defines by others
_PRODUCTS = frozenset(["Conv", "ConvTranspose", "Gemm", "MatMul"])
_MOST_STEPS = 8  # from the tensor that a kernel of the blocked layout is named after, back to its first operator
_MOST_MEMBERS = 64
_NAMED = "*"  # the kind of a kernel that has a name, though of no source operator
# Providers on which a convolution keeps its type and name when an activation is fused into it.
_FUSE_IN_PLACE = ("WebGpu", "Js", "Xnnpack")
_HAVE_KERNELS = frozenset(["Clip", "LayerNormalization", "LeakyRelu", "PRelu", "Relu", "Softmax"])  # on every provider


def named_after(source: Graph, kernels: list[Kernel]) -> list[list[Node]]:
    """Return, for each kernel, the source operators that its name shows it to hold."""
    names, found = Names(source), []
    # The runtime numbers a graph's nodes without its constants, and each body's from 0 again.
    numbered = sorted((node for node in source.operators if node.op != "Constant"), key=lambda node: int(node.id))
    has_one_graph = all(node.function == MAIN for node in numbered)
    for kernel in kernels:
        node = None if kernel.is_opaque else names.find(kernel.name, kernel.op)
        if not node and has_one_graph and kernel.position is not None:
            same = numbered[kernel.position : kernel.position + 1]
            node = next((each for each in same if each.op == kernel.op and not each.name), None)
        found.append(
            _named_members(kernel, node, source.rules.annotations) if node and may_hold(kernel.op, node.op) else []
        )
    return found


def _named_members(kernel: Kernel, last: Node, no_ops: frozenset[str]) -> list[Node]:
    """Return the operator that a kernel is named after, and the earlier ones that its name implies.

    A kernel of the blocked (NCHWc) layout is named after its last result, so it holds the chain of operators from its
    main one to that.
    """
    chain = [last]
    if kernel.name.startswith((f"{last.tensor}_bn_nchwc", f"{last.tensor}_mul_nchwc")):  # a convolution by itself
        return chain
    while "_nchwc" in kernel.name and not performs(kernel.op, chain[-1].op):
        earlier = [node for node in map(producer, chain[-1].operands) if node.kind == "operator" and node.operands]
        if (
            len(earlier) != 1
            or len(chain) == _MOST_STEPS
            or not (earlier[0].op in no_ops or may_hold(kernel.op, earlier[0].op))
        ):
            return [last]
        chain.append(earlier[0])
    return [node for node in chain if node is last or node.op not in no_ops]


def is_helper(kernel: Kernel) -> bool:
    """Whether a kernel that is named after no operator is a conversion or copy that the optimiser added or moved."""
    return kernel.op in HELPERS and not _is_unnamed(kernel)


def is_exported(kernel: Kernel) -> bool:
    """Whether a kernel has the name that an exporter gave it. The optimiser names its own after a type or a rewrite."""
    name = stem(kernel.name)
    is_generated = name in ("", kernel.op, kernel.op.lower()) or name.startswith(("_", "fused")) or "_nchwc" in name
    is_generated |= "Fusion" in name or name == "GPT2Gelu"
    return not (is_generated or kernel.is_opaque or kernel.op in HELPERS) and kernel.position is None


class Holders:
    """The kernels that can hold each loose operator. A kernel is identified by its index in the listing."""

    def __init__(
        self, source: Graph, rewrites: Rewrites, kernels: list[Kernel], named: list[list[Node]], loose: Collection[Node]
    ) -> None:
        self.kernels, self.named, self.loose, self.constant = kernels, named, loose, rewrites.constant
        # The dataflow between operators, without those that have no effect or read only a shape.
        self.operands = defaultdict[Node, list[Node]](list)
        self.users = defaultdict[Node, list[Node]](list)
        for node in source.operators:
            if node not in rewrites.identities and node.op not in source.rules.shape_readers:
                self.operands[node] = [producer(rewrites.identities.get(value, value)) for value in node.operands]
                for operand in self.operands[node]:
                    self.users[operand].append(node)
        self.outputs = {producer(rewrites.identities.get(value, value)) for value in source.all_outputs}
        self.possible = defaultdict[Node, set[int]](set)  # the kernels that can hold each loose operator
        self.listed: set[Node] = set()  # the operators that one of those kernels must hold, so that no region does
        self.unexplained: list[Kernel] = []  # the kernels that no source operator fits
        self._certain: dict[Node, int] = {}  # the operators that only one kernel can hold
        for at, members in enumerate(named):
            if members:
                self._grow(at)
        self._add_nameless()
        self.possible.update({node: {at} for node, at in self._certain.items()})
        self.listed.update(self._certain)

    def _grow(self, at: int) -> None:
        """Find the loose operators that a named kernel can hold, going outwards from those that it is named after."""
        kernel, named = self.kernels[at], self.named[at]
        adjacent: list[Node] = []
        for member, absorbed in self._absorbable(kernel, named):
            self.possible[absorbed].add(at)
            if absorbed.op in QUANTISERS:
                self.listed.add(absorbed)
            elif performs(kernel.op, absorbed.op) and fusion(kernel.op):
                self._certain[absorbed] = at
            elif member in named:
                adjacent.append(absorbed)
        if named[0].op == kernel.op:
            return
        if kernel.op == "Split":
            self._add_slices(at)
        elif len(adjacent) == 1 and re.search("Fus(?:ed|ion)", kernel.op + kernel.name):
            self._certain[adjacent[0]] = at  # a fused kernel holds two operators at least

    def _absorbable(self, kernel: Kernel, named: list[Node]) -> Iterator[tuple[Node, Node]]:
        """Yield, breadth first, a member of the kernel and a neighbour of it that the kernel can hold too."""
        members, pending = set(named), deque(named)
        while pending and len(members) < _MOST_MEMBERS:
            node = pending.popleft()
            for other, is_before in self._neighbours(node, members):
                if other not in members and self._can_absorb(kernel, named, node, other, is_before):
                    members.add(other)
                    pending.append(other)
                    yield node, other

    def _add_slices(self, at: int) -> None:
        """A Split that the optimiser made replaces every Gather and Slice of the tensor that it reads."""
        tensor = self.operands[self.named[at][0]][0]
        for user in self.users[tensor]:
            if user in self.loose and user.op in ("Gather", "Slice"):
                self.possible[user].add(at)
                self.listed.add(user)

    def _neighbours(self, node: Node, members: set[Node]) -> Iterator[tuple[Node, bool]]:
        """Yield the loose neighbours of a member, with True for an operand and False for a user.

        A value inside a kernel has no user outside it, unless its operator is copied for each user.
        """
        for operand in self.operands[node]:
            if operand in self.loose and (self._can_be_copied(operand) or self._has_no_outside_user(operand, members)):
                yield operand, True
        if self._has_no_outside_user(node, members):
            yield from ((user, False) for user in self.users[node] if user in self.loose)

    def _can_be_copied(self, node: Node) -> bool:
        """Whether each of an operator's users can absorb it. A Not goes if all are Wheres, which swap their arms."""
        if node.op == "Not":
            return node not in self.outputs and all(user.op == "Where" for user in self.users[node])
        return node.op in QUANTISERS

    def _has_no_outside_user(self, node: Node, members: set[Node]) -> bool:
        return node not in self.outputs and all(user in self.loose or user in members for user in self.users[node])

    def _can_absorb(self, kernel: Kernel, named: list[Node], node: Node, other: Node, is_before: bool) -> bool:
        """Whether a kernel that holds `node` can also hold `other`, its operand if `is_before` and else its user."""
        if other.op in QUANTISERS:  # a quantised kernel begins at a DequantizeLinear and ends at a QuantizeLinear
            return (
                _is_quantised(kernel.op) and node.op not in QUANTISERS and is_before == (other.op == "DequantizeLinear")
            )
        if not may_hold(kernel.op, other.op) or (node.op in QUANTISERS and node not in named):
            return False
        if other.op == kernel.op or other.op in _PRODUCTS:  # a fused kernel holds only one main operator
            return not fusion(kernel.op) or (is_before and not any(performs(kernel.op, each.op) for each in named))
        is_unfused = _looks_unfused(kernel, named[0])
        if _PRODUCTS.isdisjoint(each.op for each in named):
            return is_before or not is_unfused or self._is_reciprocal(kernel, node)
        if is_before:
            return (node.op in _PRODUCTS or node not in named) and _is_prologue(kernel, other)
        return self._is_epilogue(other, is_unfused)

    def _is_reciprocal(self, kernel: Kernel, node: Node) -> bool:
        """Whether a Div kernel holds `1 / x`. The optimiser merges the Mul after it, and keeps the Div's name."""
        return node.op == kernel.op == "Div" and self.operands[node][0] in self.constant

    def _is_epilogue(self, operator: Node, is_unfused: bool) -> bool:
        """Whether a convolution or matrix product can hold an operator that follows it.

        One that looks unfused has no activation, but the operator's constants may have been folded into its weights.
        """
        constants = len(self.constant.intersection(operator.operands))
        folds_into_weights = operator.op != "Clip" and 0 < constants == len(operator.operands) - 1
        return operator.op != "Pad" and (not is_unfused or folds_into_weights or operator.op in ("Sum", "Transpose"))

    def _add_nameless(self) -> None:
        """Find the operators that each kernel can hold whose name points to no operator.

        Such kernels cannot be told apart, so one stands for all of its type and placement.
        """
        nameless = self._nameless_kernels()
        ops = Counter(node.op for node in self.loose if not node.name)
        unnamed = Counter(kernel.op for kernel in nameless.values() if _is_unnamed(kernel))
        # Where a provider lacks an operator that ONNX defines by others, unnamed kernels take its place.
        parts = unnamed - ops
        # The types with one unnamed kernel for each unnamed operator.
        accounted = set() if parts else {op for op in unnamed if unnamed[op] == ops[op]}
        self.listed.update(node for node in self.loose if node.op in accounted and not node.name)
        kinds = {kernel._replace(name=_kind(kernel), position=None): at for at, kernel in nameless.items()}
        for (kind, op, *_), at in kinds.items():
            held = self._fitting(op, accounted - {op}) if kind == _NAMED or ops[op] else set()
            if kind != _NAMED and (kind or op in parts):
                held.update(self._expanded(kind))
            for node in held:
                self.possible[node].add(at)
            if not held:
                self.unexplained.append(self.kernels[at])

    def _nameless_kernels(self) -> dict[int, Kernel]:
        return {
            at: kernel
            for at, kernel in enumerate(self.kernels)
            if not (self.named[at] or kernel.is_opaque or is_helper(kernel))
        }

    def _expanded(self, op: str) -> list[Node]:
        """Return the loose operators of a type or, if `op` is empty, all that the runtime may expand into parts."""
        return [node for node in self.loose if node.op == op or (not op and is_function(node.op))]

    def _fitting(self, kernel: str, taken: set[str]) -> set[Node]:
        """Return the loose operators that can be a kernel's main one, and those around them that it can hold too.

        Operators of the types in `taken` are left out.
        """
        found = fusion(kernel)
        fitting = {node for node in self.loose if node.op not in taken and may_hold(kernel, node.op)}
        if not _is_quantised(kernel):
            fitting = {node for node in fitting if node.op == kernel or node.op not in QUANTISERS}

        def neighbours(node: Node) -> list[Node]:
            return [other for other in (*self.operands[node], *self.users[node]) if other in fitting]

        return live_values([node for node in fitting if not found or node.op in found.core], neighbours)


def _is_quantised(op: str) -> bool:
    return op.startswith(("QLinear", "QGemm"))


def _looks_unfused(kernel: Kernel, operator: Node) -> bool:
    """Whether a kernel has kept an operator's type and name, on a provider where a fusion would change one of them."""
    if kernel.op == "Conv" and kernel.placement.target.startswith(_FUSE_IN_PLACE):
        return False
    return kernel.op == operator.op and stem(kernel.name) == operator.name and "Fusion" not in kernel.name


def _is_prologue(kernel: Kernel, operator: Node) -> bool:
    """Whether a convolution or matrix product can hold an operator that comes before it."""
    is_scale = operator.op in ("Div", "Mul") and "MatMul" in kernel.op
    return is_scale or operator.op in ("Pad", "Transpose")


def _is_unnamed(kernel: Kernel) -> bool:
    return not kernel.name or kernel.position is not None


def _kind(kernel: Kernel) -> str:
    """Return the operator type that a kernel's name says it is part of, else _NAMED, or "" if it has no name."""
    found = _EXPANSION.match(kernel.name)
    return found[1] if found else "" if _is_unnamed(kernel) else _NAMED


@cache
def is_function(op: str) -> bool:
    """Whether ONNX defines the operator by others, into which the runtime may expand it."""
    from onnx import defs

    schema = defs.has(op) and defs.get_schema(op)
    return bool(schema and (schema.has_function or schema.has_context_dependent_function)) and op not in _HAVE_KERNELS
