"""Working out small tensors, with which exporters compute shapes. An element is a number, a symbolic size or None."""

import math
import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import onnx

from opmap.formats.onnx import sizes
from opmap.formats.onnx.shapes import NodeArguments
from opmap.formats.onnx.sizes import Symbolic
from opmap.formats.onnx.values import Value


def evaluate(op: str, call: NodeArguments, result: Value) -> tuple[Any, ...] | None:
    """The content of a small result, as far as it is known. May raise any exception for a node that is not valid."""
    if op == "Shape":
        return tuple(call.shape()[call.attrs.get("start") : call.attrs.get("end")])
    if op == "Size":
        return (sizes.multiply(*call.shape()),)
    if not any(value and value.content for value in call.operands) and op != "ConstantOfShape":
        return None
    if op in _MOVES:
        array = _MOVES[op](call, result.shape)
    elif op in _ELEMENTWISE:
        operands = [_array(call, index) for index in range(len(call.operands))]
        array = np.frompyfunc(lambda *items: _element(op, items, call.attrs), len(operands), 1)(*operands)
    else:
        return None
    convert = onnx.helper.tensor_dtype_to_np_dtype(result.dtype).type
    items = np.asarray(array, object).reshape(result.shape).ravel().tolist()
    return tuple([item if item is None or isinstance(item, Symbolic) else convert(item).item() for item in items])


def _array(call: NodeArguments, operand: int = 0) -> Any:
    return np.array(call.numbers(operand), object).reshape(call.shape(operand))


def _element(op: str, items: tuple[Any, ...], attrs: Mapping[str, Any]) -> Any:
    if op == "Where" and isinstance(items[0], bool):
        return items[1] if items[0] else items[2]
    if None in items:
        return None
    if not any(isinstance(item, Symbolic) for item in items):
        return math.fmod(*items) if attrs.get("fmod") else _ELEMENTWISE[op](*items)
    if op == "Equal" and (items[0] == items[1] or any(isinstance(item, int) and item < 0 for item in items)):
        return items[0] == items[1]  # a size is never the -1 that stands for "unchanged"
    if op == "Cast" and attrs["to"] != onnx.TensorProto.BOOL:
        return items[0]
    if op in _SYMBOLIC and not any(isinstance(item, float) for item in items):
        return _SYMBOLIC[op](*items)
    return sizes.function_of(items)


def _divide(left: Any, right: Any) -> Any:
    """Integers are rounded towards zero."""
    if isinstance(left, float):
        return left / right
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _slice(call: NodeArguments, shape: Any) -> Any:
    cuts = [slice(None)] * len(shape)
    for axis, *bounds in call.slices():
        if None in bounds:
            raise LookupError
        cuts[axis] = slice(*bounds)
    return _array(call)[tuple(cuts)]


def _filled(call: NodeArguments, shape: Any) -> Any:
    value = onnx.numpy_helper.to_array(call.attrs["value"]).item() if "value" in call.attrs else 0
    return np.full(shape, value, object)


def _total(op: str) -> Callable[[NodeArguments, Any], Any]:
    """A reduction over all elements."""
    return lambda call, shape: reduce(lambda *pair: _element(op, pair, {}), call.numbers(0))


_SYMBOLIC: Mapping[str, Callable[..., Any]] = {
    "Add": sizes.add,
    "Div": sizes.divide,
    "Mul": sizes.multiply,
    "Neg": lambda size: sizes.multiply(size, -1),
    "Sub": sizes.subtract,
}
_ELEMENTWISE: Mapping[str, Callable[..., Any]] = {
    "Abs": abs,
    "Add": operator.add,
    "And": operator.and_,
    "Cast": lambda item: item,
    "Ceil": math.ceil,
    "Div": _divide,
    "Equal": operator.eq,
    "Floor": math.floor,
    "Greater": operator.gt,
    "GreaterOrEqual": operator.ge,
    "Less": operator.lt,
    "LessOrEqual": operator.le,
    "Max": lambda *items: max(items),
    "Min": lambda *items: min(items),
    "Mod": operator.mod,
    "Mul": operator.mul,
    "Neg": operator.neg,
    "Not": operator.not_,
    "Or": operator.or_,
    "Pow": math.pow,
    "Reciprocal": lambda item: 1 / item,
    "Sqrt": math.sqrt,
    "Sub": operator.sub,
    "Where": lambda condition, first, second: first if condition else second,
}
# Operators that work on whole tensors. Each is given its result's shape.
_MOVES: Mapping[str, Callable[[NodeArguments, Any], Any]] = {
    **dict.fromkeys(("Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"), lambda call, shape: _array(call)),
    "Concat": lambda call, shape: np.concatenate(
        [_array(call, index) for index in range(len(call.operands))], call.attrs["axis"]
    ),
    "ConstantOfShape": _filled,
    "Expand": lambda call, shape: np.broadcast_to(_array(call), shape),
    "Gather": lambda call, shape: np.take(_array(call), _array(call, 1).astype("int64"), call.attrs.get("axis", 0)),
    "Range": lambda call, shape: [call.numbers(0)[0] + call.numbers(2)[0] * step for step in range(shape[0])],
    "ReduceMax": _total("Max"),
    "ReduceMin": _total("Min"),
    "ReduceProd": _total("Mul"),
    "ReduceSum": _total("Add"),
    "Slice": _slice,
    "Tile": lambda call, shape: np.tile(_array(call), call.numbers(1)),
    "Transpose": lambda call, shape: np.transpose(_array(call), call.attrs.get("perm")),
}
