"""A report's source graph, reduced to what aligning it with another needs."""

from collections.abc import Sequence
from functools import cached_property

from opmap.diffing.optimised import StandIns
from opmap.diffing.quantisation import data_operands, float_form
from opmap.diffing.settings import Settings, SettingsOf
from opmap.graph.analyses import ValueNumbers, post_order
from opmap.reports.model import Operator, Report

_START, _END = (Operator("", "", op, None, "removed", None, None, (), "") for op in ("<inputs>", "<outputs>"))


def _kind(form: str) -> str:
    """Quantisers and optimisers turn Gemm and MatMul into each other."""
    return "MatMul" if form == "Gemm" else form


class Outline:
    """Operators as nodes, numbered in post-order from the outputs, so that the file's own order does not matter.

    The first node stands for the model's inputs, and the last for its outputs. Each list has an item a node. Two
    outlines that are to be compared share `numbers`.

    So that a model looks like its quantised or fixed copy, `conversions` have no node, and `parts` (see rewrites.py)
    share that of their rewrite's last operator. An operator in `aliases` is known by the name given there alone.
    Those in `dropped` have no node either, so that a model looks like its optimised copy.
    """

    def __init__(
        self,
        report: Report,
        numbers: ValueNumbers,
        conversions: set[int],
        parts: dict[int, int],
        aliases: dict[int, str],
        dropped: StandIns | None = None,
    ) -> None:
        self.report, self._numbers, self.conversions, self.parts = report, numbers, conversions, parts
        self._aliases = aliases
        skipped = (dropped or {}) | dict.fromkeys(conversions) | {part: [last] for part, last in parts.items()}
        sources, results = self._edges(skipped)
        kept = [index for index in range(len(sources)) if index not in skipped]
        results.sort(key=lambda index: report.operators[index].function.rjust(9))
        # Some results are never used, and a function that is called twice can make a cycle that no output reaches.
        unused = sorted(set(kept).difference(*sources))
        order = post_order([*results, *unused, *kept], sources.__getitem__)
        node_of = {index: node for node, index in enumerate(order, 1)}
        self.indices = [-1, *order, -1]  # into the report's operators
        self.operators = [_START, *[report.operators[index] for index in order], _END]
        self.names = [operator.name for operator in self.operators]
        self.operands = [[], *[[node_of[p] for p in sources[i]] or [0] for i in order], [node_of[p] for p in results]]
        self.settings = list(map(SettingsOf(report, with_operands=dropped is None), self.operators))
        self.forms = [float_form(operator.op) for operator in self.operators]
        for index, alias in aliases.items():
            self.forms[node_of[index]], self.settings[node_of[index]] = alias, ()
        keys: list[tuple[str, Settings]] = list(zip(map(_kind, self.forms), self.settings, strict=True))
        label = {key: numbers[(key[0], *[item[:2] for item in key[1]])] for key in dict.fromkeys(keys)}
        self.labels = [label[key] for key in keys]  # equal for the same operation with the same attributes

    def without(self, dropped: StandIns) -> "Outline":
        """Constant operands are then no part of a label, as only weights show their values, and operators do not."""
        kept = {*self._aliases, *self.parts.values()}
        dropped = {
            index: stand_ins and [self.parts.get(each, each) for each in stand_ins]
            for index, stand_ins in dropped.items()
            if index not in kept
        }
        return Outline(self.report, self._numbers, self.conversions, self.parts, self._aliases, dropped)

    def _edges(self, skipped: StandIns) -> tuple[list[list[int]], list[int]]:
        """The operators that each operator reads, and those that the model returns."""
        operators, tensors = self.report.operators, self.report.tensors
        results = [p for tensor in self.report.outputs for p in tensors[tensor].producers]
        sources = [[p for tensor in op.inputs for p in tensors[tensor].producers] for op in operators]
        if not skipped:
            return sources, results
        behind = {index: stand_ins or [] for index, stand_ins in skipped.items()}

        def shown(read: Sequence[int]) -> list[int]:
            return [each for tensor in read for p in tensors[tensor].producers for each in behind.get(p, (p,))]

        for index in sorted(index for index, stand_ins in skipped.items() if stand_ins is None):
            behind[index] = shown(operators[index].inputs[: 1 if index in self.conversions else None])
        sources = [[] if index in behind else shown(data_operands(op)) for index, op in enumerate(operators)]
        for part, last in self.parts.items():
            sources[last] += shown(operators[part].inputs)
        for last in set(self.parts.values()):
            sources[last] = [source for source in dict.fromkeys(sources[last]) if source != last]
        return sources, shown(self.report.outputs)

    def __len__(self) -> int:
        return len(self.operators)

    @cached_property
    def users(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in self.operators]
        for node, operands in enumerate(self.operands):
            for operand in set(operands):
                found[operand].append(node)
        return found

    @cached_property
    def kinds(self) -> list[int]:
        """Equal for the same operation."""
        return [self._numbers[_kind(form)] for form in self.forms]

    @cached_property
    def shapes(self) -> list[int]:
        """Equal for the same operation on the same shapes."""
        shapes = [tensor.shape for tensor in self.report.tensors]
        return [
            self._numbers[(form, *[shapes[i] for i in data_operands(op)[:2] + op.outputs[:1]])]
            for form, op in zip(self.forms, self.operators, strict=True)
        ]

    @cached_property
    def details(self) -> list[int]:
        """Equal for the same label on the same target with the same scalars, such as a quantisation's scales."""
        scalars = [t.name if t.kind == "constant" and t.shape == () else None for t in self.report.tensors]
        return [
            self._numbers[(label, self.report.target_of(op), *[scalars[index] for index in op.inputs])]
            for label, op in zip(self.labels, self.operators, strict=True)
        ]

    @cached_property
    def contexts(self) -> list[tuple[int, int, int] | None]:
        """For an operator with MACs, its label and those of the two before it."""
        labels, firsts = self.labels, [operands[0] if operands else 0 for operands in self.operands]
        return [
            None if self.operators[node].macs == 0 else (labels[node], labels[first], labels[firsts[first]])
            for node, first in enumerate(firsts)
        ]

    @cached_property
    def in_layer(self) -> list[set[int]]:
        """The operands that are in the node's own composite or, outside composites, in its named layer."""
        groups = [operator.placements[0].group if operator.placements else None for operator in self.operators]
        layers = [name if group is None else group for name, group in zip(self.names, groups, strict=True)]
        return [
            {operand for operand in operands if layer is not None and layers[operand] == layer}
            for layer, operands in zip(layers, self.operands, strict=True)
        ]
