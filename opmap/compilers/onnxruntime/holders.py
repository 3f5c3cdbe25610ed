"""Which kernels of a listing can hold each source operator.

A kernel is named after one operator at most. It can also hold that operator's neighbours which no kernel is named
after, if its type allows. A kernel that is named after nothing can be wherever such operators fit its type.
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
_NAMED = "*"
# Providers on which a convolution keeps its type and name when an activation is fused into it.
_FUSE_IN_PLACE = ("WebGpu", "Js", "Xnnpack")
_HAVE_KERNELS = frozenset(["Clip", "LayerNormalization", "LeakyRelu", "PRelu", "Relu", "Softmax"])  # on every provider


def named_after(source: Graph, kernels: list[Kernel]) -> list[list[Node]]:
    """For each kernel, the operators that its name shows it to hold."""
    names, found = Names(source), []
    # The runtime numbers a graph's nodes without its constants, and each body's from 0 again.
    numbered = sorted((node for node in source.operators if node.op != "Constant"), key=lambda node: int(node.id))
    has_one_graph = all(node.function == MAIN for node in numbered)
    for kernel in kernels:
        node = None if kernel.is_opaque else names.find(kernel.name, kernel.op)
        if not node and has_one_graph and kernel.position is not None:
            same = numbered[kernel.position : kernel.position + 1]
            node = next((each for each in same if each.op == kernel.op and not each.name), None)
        found.append(_chain(kernel, node, source.rules.annotations) if node and may_hold(kernel.op, node.op) else [])
    return found


def _chain(kernel: Kernel, last: Node, idle: frozenset[str]) -> list[Node]:
    chain = [last]
    if kernel.name.startswith((f"{last.tensor}_bn_nchwc", f"{last.tensor}_mul_nchwc")):  # a convolution by itself
        return chain
    while "_nchwc" in kernel.name and not performs(kernel.op, chain[-1].op):
        earlier = [node for node in map(producer, chain[-1].operands) if node.kind == "operator" and node.operands]
        if (
            len(earlier) != 1
            or len(chain) == _MOST_STEPS
            or not (earlier[0].op in idle or may_hold(kernel.op, earlier[0].op))
        ):
            return [last]
        chain.append(earlier[0])
    return [node for node in chain if node is last or node.op not in idle]


def is_helper(kernel: Kernel) -> bool:
    """Whether a kernel that is named after nothing is one that the optimiser added, or moved."""
    return kernel.op in HELPERS and not _is_unnamed(kernel)


def is_exported(kernel: Kernel) -> bool:
    """Whether its name is an exporter's. The optimiser names its own nodes after their type, or after nothing."""
    name = stem(kernel.name)
    is_generated = name in ("", kernel.op, kernel.op.lower()) or name.startswith(("_", "fused")) or "_nchwc" in name
    is_generated |= "Fusion" in name or name == "GPT2Gelu"  # or after the rewrite
    return not (is_generated or kernel.is_opaque or kernel.op in HELPERS) and kernel.position is None


class Holders:
    """A kernel is known by its place in the listing. `loose` are the operators that none is named after."""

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
        self.possible = defaultdict[Node, set[int]](set)
        self.listed: set[Node] = set()  # those that one of their possible kernels must hold, so that no region does
        self.unexplained: list[Kernel] = []  # named after nothing, and with nothing to hold
        self._certain: dict[Node, int] = {}
        for at, members in enumerate(named):
            if members:
                self._grow(at)
        self._add_nameless()
        self.possible.update({node: {at} for node, at in self._certain.items()})
        self.listed.update(self._certain)

    def _grow(self, at: int) -> None:
        kernel, named = self.kernels[at], self.named[at]
        members, pending, adjacent = set(named), deque(named), list[Node]()
        while pending and len(members) < _MOST_MEMBERS:
            node = pending.popleft()
            for other, is_before in self._neighbours(node, members):
                if other not in members and self._can_absorb(kernel, named, node, other, is_before):
                    members.add(other)
                    pending.append(other)
                    self.possible[other].add(at)
                    if other.op in QUANTISERS:
                        self.listed.add(other)
                    elif performs(kernel.op, other.op) and fusion(kernel.op):
                        self._certain[other] = at
                    elif node in named:
                        adjacent.append(other)
        if kernel.op == "Split" and named[0].op != kernel.op:  # it replaces all that take pieces of one tensor
            for other in self.users[self.operands[named[0]][0]]:
                if other in self.loose and other.op in ("Gather", "Slice"):
                    self.possible[other].add(at)
                    self.listed.add(other)
        elif len(adjacent) == 1 and named[0].op != kernel.op and re.search("Fus(?:ed|ion)", kernel.op + kernel.name):
            self._certain[adjacent[0]] = at  # a fused kernel holds two operators at least

    def _neighbours(self, node: Node, members: set[Node]) -> Iterator[tuple[Node, bool]]:
        """Each with whether it comes before. A value inside a kernel has no user outside it, unless it is copied."""
        for operand in self.operands[node]:
            if operand in self.loose and (self._is_shared(operand) or self._is_inner(operand, members)):
                yield operand, True
        if self._is_inner(node, members):
            yield from ((user, False) for user in self.users[node] if user in self.loose)

    def _is_shared(self, node: Node) -> bool:
        """Whether each of an operator's users can absorb it. A Not goes if all are Wheres, which swap their arms."""
        if node.op == "Not":
            return node not in self.outputs and all(user.op == "Where" for user in self.users[node])
        return node.op in QUANTISERS

    def _is_inner(self, node: Node, members: set[Node]) -> bool:
        return node not in self.outputs and all(user in self.loose or user in members for user in self.users[node])

    def _can_absorb(self, kernel: Kernel, named: list[Node], node: Node, other: Node, is_before: bool) -> bool:
        """Whether a kernel that holds `node` can hold its neighbour."""
        if other.op in QUANTISERS:  # a quantised kernel ends at them
            is_quantised = kernel.op.startswith(("QLinear", "QGemm"))
            return is_quantised and node.op not in QUANTISERS and is_before == (other.op == "DequantizeLinear")
        if not may_hold(kernel.op, other.op) or (node.op in QUANTISERS and node not in named):
            return False
        if other.op == kernel.op or other.op in _PRODUCTS:  # it does its main work once
            return not fusion(kernel.op) or (is_before and not any(performs(kernel.op, each.op) for each in named))
        is_plain = kernel.op == named[0].op and stem(kernel.name) == named[0].name and "Fusion" not in kernel.name
        if kernel.op == "Conv" and kernel.placement.target.startswith(_FUSE_IN_PLACE):
            is_plain = False
        if not any(each.op in _PRODUCTS for each in named):
            is_reciprocal = node.op == kernel.op == "Div" and self.operands[node][0] in self.constant
            return is_before or not is_plain or is_reciprocal
        if is_before:
            is_scale = other.op in ("Div", "Mul") and "MatMul" in kernel.op
            return (node.op in _PRODUCTS or node not in named) and (is_scale or other.op in ("Pad", "Transpose"))
        # A product that keeps its type and name has no activation. It can only have taken weights into its own.
        takes_weights = (
            other.op != "Clip" and 0 < len(self.constant.intersection(other.operands)) == len(other.operands) - 1
        )
        return other.op != "Pad" and (not is_plain or takes_weights or other.op in ("Sum", "Transpose"))

    def _add_nameless(self) -> None:
        """One kernel stands for all of its type and placement."""
        nameless = {
            at: kernel
            for at, kernel in enumerate(self.kernels)
            if not (self.named[at] or kernel.is_opaque or is_helper(kernel))
        }
        ops = Counter(node.op for node in self.loose if not node.name)
        unnamed = Counter(kernel.op for kernel in nameless.values() if _is_unnamed(kernel))
        # Where a provider lacks an operator that ONNX defines by others, unnamed kernels take its place.
        parts = unnamed - ops
        accounted = set() if parts else {op for op in unnamed if unnamed[op] == ops[op]}
        self.listed.update(node for node in self.loose if node.op in accounted and not node.name)
        kinds = {kernel._replace(name=_kind(kernel), position=None): at for at, kernel in nameless.items()}
        for (kind, op, *_), at in kinds.items():
            held = self._fitting(op, accounted - {op}) if kind == _NAMED or ops[op] else set()
            if kind != _NAMED and (kind or op in parts):
                held.update(node for node in self.loose if node.op == kind or (not kind and is_function(node.op)))
            for node in held:
                self.possible[node].add(at)
            if not held:
                self.unexplained.append(self.kernels[at])

    def _fitting(self, kernel: str, taken: set[str]) -> set[Node]:
        """The operators of which a kernel of this type must hold one, and those around them that it can hold too."""
        found = fusion(kernel)
        fitting = {node for node in self.loose if node.op not in taken and may_hold(kernel, node.op)}
        if not kernel.startswith(("QLinear", "QGemm")):
            fitting = {node for node in fitting if node.op == kernel or node.op not in QUANTISERS}

        def neighbours(node: Node) -> list[Node]:
            return [other for other in (*self.operands[node], *self.users[node]) if other in fitting]

        return live_values([node for node in fitting if not found or node.op in found.core], neighbours)


def _is_unnamed(kernel: Kernel) -> bool:
    return not kernel.name or kernel.position is not None


def _kind(kernel: Kernel) -> str:
    """Empty for an unnamed kernel, the operator that it is a part of if its name says so, or else _NAMED."""
    found = _EXPANSION.match(kernel.name)
    return found[1] if found else "" if _is_unnamed(kernel) else _NAMED


@cache
def is_function(op: str) -> bool:
    """Whether ONNX defines the operator by others, into which the runtime may expand it."""
    from onnx import defs

    schema = defs.has(op) and defs.get_schema(op)
    return bool(schema and (schema.has_function or schema.has_context_dependent_function)) and op not in _HAVE_KERNELS
