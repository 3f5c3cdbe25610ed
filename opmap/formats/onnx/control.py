"""The types that If, Loop and Scan pass to their bodies, and those that they make of the bodies' results."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import onnx

from opmap.formats.onnx.inference import Operands
from opmap.formats.onnx.sizes import Size
from opmap.formats.onnx.values import Value, join

_COUNTER, _CONDITION = Value(onnx.TensorProto.INT64, ()), Value(onnx.TensorProto.BOOL, ())


class Control:
    """One node with subgraphs. Nothing is told of an operator other than these three.

    If `is_steady`, the values that a Loop carries are assumed to keep their shapes, which `was_steady` then checks.
    """

    def __init__(self, node: Any, operands: Operands, is_steady: bool) -> None:
        self._op, self._is_steady = node.op_type, is_steady
        self._attrs = {attribute.name: attribute for attribute in node.attribute}
        self._operands = [value or Value() for value in operands]
        self._carried: list[Value] = []
        self._scanned: list[tuple[Value, int]] = []  # each with its axis
        if self._op == "Loop":
            self._carried = [value._replace(content=None) for value in self._operands[2:]]
        elif self._op == "Scan" and "num_scan_inputs" in self._attrs:
            states = max(len(operands) - self._attrs["num_scan_inputs"].i, 0)
            self._carried = [value._replace(content=None) for value in self._operands[:states]]
            scanned = self._operands[states:]
            self._scanned = list(zip(scanned, self._axes("scan_input_axes", len(scanned)), strict=False))

    @property
    def taken(self) -> str | None:
        """The attribute that holds the branch of an If, if its condition is known before the model runs."""
        condition = self._operands[0].content if self._op == "If" and self._operands else None
        if condition and isinstance(condition[0], bool):
            name = "then_branch" if condition[0] else "else_branch"
            return name if name in self._attrs and self._attrs[name].type == onnx.AttributeProto.GRAPH else None
        return None

    def arguments(self) -> list[Value]:
        if self._op == "Loop":
            carried = self._carried if self._is_steady else [value._replace(shape=None) for value in self._carried]
            return [_COUNTER, _CONDITION, *carried]
        return [*self._carried, *[_without_axis(value, axis) for value, axis in self._scanned]]

    def results(self, bodies: Sequence[Sequence[Value]]) -> list[Value]:
        if self._op == "If":
            return [reduce(join, choices) for choices in zip(*bodies, strict=False)]
        if self._op not in ("Loop", "Scan"):
            return []
        returned = bodies[0][1:] if self._op == "Loop" else bodies[0]
        final, stacked = map(join, self._carried, returned), returned[len(self._carried) :]
        steps = next((v.shape[axis] for v, axis in self._scanned if v.shape and _has_axis(v.shape, axis)), None)
        axes = self._axes("scan_output_axes", len(stacked))
        return [*final, *[_with_axis(value, axis, steps) for value, axis in zip(stacked, axes, strict=False)]]

    def was_steady(self, bodies: Sequence[Sequence[Value]]) -> bool:
        pairs = zip(self._carried, bodies[0][1:], strict=False) if self._op == "Loop" else ()
        return all(before.shape in (None, after.shape) for before, after in pairs)

    def _axes(self, name: str, number: int) -> Sequence[int]:
        return self._attrs[name].ints if name in self._attrs else [0] * number


def _has_axis(shape: Sequence[object], axis: int) -> bool:
    return -len(shape) <= axis < len(shape)


def _without_axis(value: Value, axis: int) -> Value:
    shape = list(value.shape or ())
    if not _has_axis(shape, axis):
        return Value(value.dtype)
    del shape[axis]
    return Value(value.dtype, tuple(shape))


def _with_axis(value: Value, axis: int, size: Size | None) -> Value:
    if value.shape is None:
        return Value(value.dtype)
    axis %= len(value.shape) + 1
    return Value(value.dtype, (*value.shape[:axis], size, *value.shape[axis:]))
