"""The least and greatest value that an integer or boolean tensor can hold, by interval arithmetic."""

import math
from collections.abc import Callable
from itertools import product
from operator import add, mul, sub
from typing import Any

import numpy as np
import onnx_ir as ir

from opmap.formats.onnx.fixing.facts import Facts, operator_name
from opmap.graph.vocabulary import name_set

Range = tuple[int, int]

_FIRST, _ALL = slice(1), slice(None)
# Operators whose first result holds only elements of these operands.
_CHOOSERS = {
    **dict.fromkeys(
        name_set("""Cast Compress DepthToSpace Expand Flatten Gather GatherElements GatherND Identity MaxPool ReduceMax
        ReduceMin Reshape ReverseSequence Slice SpaceToDepth Split Squeeze Tile TopK Transpose Unsqueeze"""),
        _FIRST,
    ),
    "Concat": _ALL,
    "Where": slice(1, None),
}
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {"Add": add, "Sub": sub, "Mul": mul}
_DEEPEST = 24  # nodes back from the value in question; beyond them, a tensor may hold anything


def limits(dtype: Any) -> Range:
    return (0, 1) if np.dtype(dtype).kind == "b" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def is_within(inner: Range | None, outer: Range) -> bool:
    return inner is not None and outer[0] <= inner[0] and inner[1] <= outer[1]


class Ranges:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._known: dict[ir.Value, Range] = {}

    def of(self, value: ir.Value, depth: int = 0) -> Range | None:
        """In every run that succeeds. None for a tensor of any other type."""
        if not value.dtype or value.dtype.numpy().kind not in "biu":
            return None
        if value not in self._known:
            whole = limits(value.dtype.numpy())
            if (array := self._facts.constant(value)) is not None:
                found = (int(array.min()), int(array.max())) if array.size else None
            else:
                found = self.before_overflow(value, depth + 1) if depth < _DEEPEST else None
            self._known[value] = found if found and is_within(found, whole) else self._as_index(value, whole)
        return self._known[value]

    def before_overflow(self, value: ir.Value, depth: int = 0) -> Range | None:
        """What the value's operator would give in integers of unlimited width. None if that is not known."""
        if (node := value.producer()) is None:
            return None
        name = operator_name(node)
        if name in ("ArgMax", "ArgMin") or (name == "TopK" and value is node.outputs[1]):
            return (0, count - 1) if (count := self._terms(node, 0 if name != "TopK" else -1)) else None
        if name in _CHOOSERS and (value is node.outputs[0] or name == "Split"):
            return _hull([self.of(each, depth) for each in node.inputs[_CHOOSERS[name]] if each is not None])
        operands = [each and self.of(each, depth) for each in node.inputs]
        return self._computed(node, operands) if operands and operands[0] else None

    def _computed(self, node: ir.Node, operands: list[Any]) -> Range | None:
        name, (low, high) = operator_name(node), operands[0]
        if name in (*_ARITHMETIC, "MatMul") and operands[1]:
            ends = [_ARITHMETIC.get(name, mul)(*pair) for pair in product(*operands)]
            low, high = min(ends), max(ends)
        if name in ("CumSum", "ReduceSum", "MatMul"):
            count = self._terms(node, -1 if name == "MatMul" else None)
            return (min(low * count, 0), max(high * count, 0)) if count else None
        if name in ("Abs", "Neg", "Relu", "Sign"):
            return -max(-low, high), max(-low, high)
        if name in ("Max", "Min") and all(operands):
            pick = max if name == "Max" else min
            return pick(low for low, _ in operands), pick(high for _, high in operands)
        if name == "Clip":
            floor, ceiling, *_ = *operands[1:], None, None
            floor, ceiling = floor or (low, low), ceiling or (2**64, 2**64)
            return min(max(low, floor[0]), ceiling[0]), min(max(high, floor[1]), ceiling[1])
        if name in ("Div", "Mod") and operands[1] and operands[1][0] > 0:
            return (min(low, 0), max(high, 0)) if name == "Div" else (-operands[1][1], operands[1][1])
        if name in ("Pad", "Trilu"):
            return _hull([(low, high), (0, 0), *filter(None, operands[2:3])])
        if name in ("ScatterElements", "ScatterND") and node.attributes.get_string("reduction", "none") == "none":
            return _hull(operands[::2])
        return (low, high) if name in _ARITHMETIC and operands[1] else None

    def _terms(self, node: ir.Node, axis: int | None) -> int | None:
        """How many elements of the first operand go into one of the result, at most."""
        if (shape := self._facts.static_shape(node.inputs[0])) is None:
            return None
        return shape[node.attributes.get_int("axis", axis)] if axis is not None and shape else math.prod(shape)

    def _as_index(self, value: ir.Value, whole: Range) -> Range:
        """A run fails if an index is outside its table. This bounds the token ids of a language model."""
        for node, position in value.uses():
            if node.graph is self._facts.graph and operator_name(node) == "Gather" and position == 1:
                size = self._terms(node, 0)
                if size and is_within((-size, size - 1), whole):
                    return -size, size - 1
        return whole


def _hull(ranges: list[Any]) -> Range | None:
    return (min(low for low, _ in ranges), max(high for _, high in ranges)) if all(ranges) else None
