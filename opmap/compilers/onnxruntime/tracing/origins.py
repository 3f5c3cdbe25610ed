"""Which source value each value of the optimised graph holds, whatever its layout."""

from collections.abc import Hashable
from functools import cached_property

from opmap.compilers.onnxruntime.fusions import CONVERSIONS, HELPERS
from opmap.compilers.onnxruntime.names import Names, stem
from opmap.compilers.onnxruntime.optimiser import predict_rewrites
from opmap.formats.onnx.graph import MAIN, OnnxGraph
from opmap.graph import Node
from opmap.graph.analyses import ValueNumbers, constant_values, producer


class Origins(dict[Node, Node]):
    """Maps values of the optimised graph to the source's, starting with those that have kept their names."""

    def __init__(self, source: OnnxGraph, optimised: OnnxGraph) -> None:
        self.source, self.optimised, self.names = source, optimised, Names(source)
        self.kernels = [node for node in optimised.operators if node not in optimised.inlined]
        self.has_regions = any(node.kind == "opaque" for node in optimised)
        self.constant = constant_values(optimised, optimised.rules)  # of the optimised graph
        self.roots: dict[Node, Node] = {}  # a kernel to one of its members, by which the others are found
        self.taken: set[Node] = set()  # the roots
        self._bases: dict[Node, Hashable] = {}
        self._pair_values()
        self.named = set(self)  # the values whose origin is certain
        for kernel in self.kernels:
            # The optimiser may give a plain name such as "Transpose" anew, once the source's own node is gone.
            is_reusable = kernel.op in HELPERS and stem(kernel.name or "") == kernel.op
            named = None if is_reusable else self.names.find(kernel.name, kernel.op, kernel.function)
            self.set_root(kernel, named or self.maker(kernel))
        kept = self.taken.union(map(producer, self.values()))
        self.rewrites = predict_rewrites(source, kept, shows_all=not self.has_regions)

    def set_root(self, kernel: Node, root: Node | None) -> None:
        if root:
            self.roots[kernel] = root
            self.taken.add(root)

    def maker(self, kernel: Node) -> Node | None:
        """The source operator that makes a kernel's result, if it is of the kernel's type."""
        makers = [producer(self[value]) for value in self.optimised.results(kernel) if value in self]
        return next((maker for maker in makers if maker.op == kernel.op and maker.kind == "operator"), None)

    def is_helper(self, kernel: Node) -> bool:
        """Whether a kernel may be the optimiser's own, and only pass its operand on in another form."""
        if kernel in self.roots or kernel.op not in HELPERS or not kernel.operands:
            return False
        return kernel.op != "Gather" or self.names.is_generated(kernel.name)

    def data(self, node: Node) -> list[Node]:
        """The operands that are not constant, of a node in either graph."""
        return [value for value in node.operands if value not in self.constant and value not in self.rewrites.constant]

    def converted(self, value: Node) -> Node | None:
        """Return the value that a source value is a conversion or a copy of, if any."""
        is_conversion = value.op in CONVERSIONS and value.kind == "operator" and value.operands
        return self.rewrites.identities.get(value) or (value.operands[0] if is_conversion else None)

    def base(self, value: Node) -> Hashable:
        """The same for source values that differ only by conversions, and for duplicates."""
        chain = []
        while value not in self._bases and (operand := self.converted(value)):
            chain.append(value)
            value = operand
        base = self._bases.get(value, self.rewrites.number(value))
        self._bases.update(dict.fromkeys(chain, base))
        return base

    @cached_property
    def positions(self) -> dict[Node, int]:
        """The index of each node in the source's topological order."""
        return {node: index for index, node in enumerate(self.source)}

    @cached_property
    def looks(self) -> dict[Node, int]:
        """The same for source values that could be duplicates, once the conversions in them are gone."""
        numbers, looks = ValueNumbers(), dict[Node, int]()
        for node in self.source:
            if operand := self.converted(node):
                looks[node] = looks[operand]
            elif node.kind == "input" or node in self.rewrites.constant:
                looks[node] = numbers[self.rewrites.number(node)]
            else:
                attributes = [item for item in node.attrs.items() if item[0] not in ("axes", "axis")]
                looks[node] = numbers[(node.op, *attributes, *[looks[value] for value in node.operands])]
        return looks

    def _pair_values(self) -> None:
        source, optimised = self.source, self.optimised
        for value in optimised:
            if value.kind != "constant" and (origin := self.names.value(value.tensor, value.function)):
                self[value] = origin
        for ours, theirs in ((source.inputs, optimised.inputs), (source.outputs, optimised.outputs)):
            for origin, value in zip(ours[MAIN], theirs[MAIN], strict=False):
                if value.kind != "constant":
                    self.setdefault(value, origin)
