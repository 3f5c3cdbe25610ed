"""Result shapes that ONNX's own inference leaves open, mostly because an operand holds symbolic sizes.

A rule may raise any exception for a node that is not valid, or of which too little is known.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from opmap.formats.onnx import sizes
from opmap.formats.onnx.sizes import Size, Symbolic
from opmap.formats.onnx.values import Value

_TO_THE_END = 2**31 - 1  # exporters write this, or a larger bound, for a slice without one

_Sizes = Sequence[Size | None]


class NodeArguments(NamedTuple):
    operands: Sequence[Value | None]
    attrs: Mapping[str, Any]

    def shape(self, operand: int = 0) -> Any:
        return (self.operands[operand] or Value()).shape

    def numbers(self, operand: int, attribute: str = "") -> Any:
        """An operand's elements, or the attribute that older operator sets have in its place. None if left out."""
        if operand < len(self.operands) and (value := self.operands[operand]):
            if (elements := value.elements) is None:
                raise LookupError
            return elements
        return self.attrs.get(attribute)

    def slices(self) -> list[tuple[int, Any, Any, Any]]:
        """The axis, start, end and step of each cut of a Slice."""
        starts, ends = self.numbers(1, "starts"), self.numbers(2, "ends")
        axes, steps = self.numbers(3, "axes") or range(len(starts)), self.numbers(4) or [1] * len(starts)
        return list(zip(axes, starts, ends, steps, strict=True))


def _reshape(call: NodeArguments) -> _Sizes:
    old, copies = call.shape(), not call.attrs.get("allowzero")
    new = [(old and old[axis]) if size == 0 and copies else size for axis, size in enumerate(call.numbers(1))]
    rest = [size for size in new if size != -1]
    if old is None or None in rest:
        return [None if size == -1 else size for size in new]
    return [sizes.divide(sizes.multiply(*old), sizes.multiply(*rest)) if size == -1 else size for size in new]


def _flatten(call: NodeArguments) -> _Sizes:
    axis = call.attrs.get("axis", 1)
    return sizes.multiply(*call.shape()[:axis]), sizes.multiply(*call.shape()[axis:])


def _broadcast(first: _Sizes, second: _Sizes) -> _Sizes:
    """Two symbolic sizes are taken to be equal."""
    pairs = zip_longest(reversed(first), reversed(second), fillvalue=1)
    return [old if new == 1 or (isinstance(old, int) and old != 1) else new for old, new in pairs][::-1]


def _elementwise(call: NodeArguments) -> _Sizes:
    return _broadcast(call.shape(1), call.shape())


def _concat(call: NodeArguments) -> _Sizes:
    columns = zip(*map(call.shape, range(len(call.operands))), strict=True)
    axis = call.attrs["axis"] % len(call.shape())
    return [sizes.add(*column) if place == axis else column[0] for place, column in enumerate(columns)]


def _tile(call: NodeArguments) -> _Sizes:
    return [times and sizes.multiply(size, times) for size, times in zip(call.shape(), call.numbers(1), strict=True)]


def _pad(call: NodeArguments) -> _Sizes:
    shape, pads = list(call.shape()), call.numbers(1, "pads")
    axes = call.numbers(3) or range(len(shape))
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        shape[axis] = None if None in (before, after) else sizes.add(shape[axis], before, after)
    return shape


def _resize(call: NodeArguments) -> _Sizes:
    if "axes" in call.attrs or call.attrs.get("keep_aspect_ratio_policy", b"stretch") != b"stretch":
        raise LookupError
    scaled = zip(call.shape(), call.numbers(2) or (), strict=True)
    return call.numbers(3) or [sizes.multiply(size, int(by)) if by == int(by) else None for size, by in scaled]


def _windows(call: NodeArguments) -> _Sizes:
    """Each spatial size of a convolution or a pool follows from that of its operand alone."""
    return [None, None, *[sizes.function_of([s]) if isinstance(s, Symbolic) else None for s in call.shape()[2:]]]


def _range(call: NodeArguments) -> _Sizes:
    (start,), (limit,), (step,) = map(call.numbers, range(3))
    return [sizes.subtract(limit, start) if step == 1 and None not in (start, limit) else None]


def _slice(call: NodeArguments) -> _Sizes:
    shape = list(call.shape())
    for axis, start, end, step in call.slices():
        if all(isinstance(number, int) for number in (shape[axis], start, end, step)):
            shape[axis] = len(range(shape[axis])[start:end:step])
        elif step == 1 and None not in (start, end):
            # A symbolic bound is taken to lie within the axis, as for a table of positions cut to the sequence.
            length = sizes.subtract(_position(end, shape[axis]), _position(start, shape[axis]))
            # A fixed length is only the most that is taken from a symbolic axis, which may be shorter.
            shape[axis] = length if isinstance(length, Symbolic) or length == 1 else None
        else:
            shape[axis] = None
    return shape


def _position(bound: Size, length: Size) -> Size:
    if isinstance(bound, Symbolic):
        return sizes.add(length, bound) if all(factor < 0 for _, factor in bound.terms) else bound
    return length if bound >= _TO_THE_END else sizes.add(length, bound) if bound < 0 else bound


RULES: Mapping[str, Callable[[NodeArguments], _Sizes]] = {
    **dict.fromkeys(("AveragePool", "Conv", "ConvTranspose", "MaxPool", "QLinearConv"), _windows),
    **dict.fromkeys(("Add", "Div", "GreaterOrEqual", "LessOrEqual", "Mul", "Sub"), _elementwise),
    "Concat": _concat,
    "ConstantOfShape": lambda call: call.numbers(0),
    "Expand": lambda call: _broadcast(call.shape(), call.numbers(1)),
    "Flatten": _flatten,
    "MatMulNBits": lambda call: (*call.shape()[:-1], call.attrs["N"]),
    "Pad": _pad,
    "Range": _range,
    "Reshape": _reshape,
    "Resize": _resize,
    "Slice": _slice,
    "Tile": _tile,
}
