"""A reduction as reductions of the same elements, laid out as NPUs take them. No mean is ever taken of means."""

from collections.abc import Iterator
from math import isqrt, prod

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opmap.formats.tflite.fixing.kinds import reduced_axes
from opmap.formats.tflite.fixing.model import Model
from opmap.formats.tflite.fixing.rule import Offer, rule
from opmap.formats.tflite.fixing.tensors import Operator, Tensor, integers, joined, make, reshaped, sliced, transposed

_MOST_SLICES = 16
_LONGEST_AXIS = 4095  # of those that are commonly taken; a longer one is folded into two


@rule("reshaped-reduction", "MEAN REDUCE_MAX REDUCE_MIN SUM")
def reshaped_reduction(model: Model, root: Operator) -> Iterator[Offer]:
    """Over the height and width of a batch of one: once for each index of the axes before, or with those moved last.

    LiteRT's kernel for that case may round otherwise than the general one, so the width alone is offered too.
    """
    if not (axes := reduced_axes(root)):
        return
    x, y = root.inputs[0], root.output
    outer, size, inner = _extents(x, axes)

    def reduced(part: Tensor, over: list[int], keeps: bool = True) -> Tensor:
        shape = [1 if axis in over else each for axis, each in enumerate(part.shape) if keeps or axis not in over]
        return root.again([part, integers(over)], y.like(shape), keepDims=keeps)

    if _are_adjacent(axes) and outer > 1 and size <= _LONGEST_AXIS:
        rows = reduced(reshaped(x, (1, outer, size, inner), open_axis=1), [2])
        yield Offer(f"{root.op} along the width of a reshaped tensor", reshaped(rows, y.shape))
    for keeps in (root.options.keepDims, not root.options.keepDims):
        if _are_adjacent(axes) and outer <= _MOST_SLICES:
            whole = reshaped(x, (outer, *_rectangle(size), inner))
            parts = [reduced(sliced(whole, {0: range(at, at + 1)}), [1, 2], keeps) for at in range(outer)]
            if outer > 1 or (whole.shape, axes) != (x.shape, [1, 2]):
                yield Offer(f"{root.op} over height and width, in batches of one", reshaped(joined(parts, 0), y.shape))
        else:
            moved = transposed(x, [*axes, *(axis for axis in range(len(x.shape)) if axis not in axes)])
            whole = reduced(reshaped(moved, (1, *_rectangle(size), y.size)), [1, 2], keeps)
            yield Offer(f"TRANSPOSE, and {root.op} over height and width", reshaped(whole, y.shape))


@rule("reduction-as-pool", "REDUCE_MAX")
def reduction_as_pool(model: Model, root: Operator) -> Iterator[Offer]:
    """For a compiler that has no REDUCE_MAX."""
    x, y = root.inputs[0], root.output
    if (axes := reduced_axes(root)) and _are_adjacent(axes) and x.has_type_of(y):
        outer, size, inner = _extents(x, axes)
        height, width = _rectangle(size) if outer == 1 else (1, size)
        options = schema.Pool2DOptionsT(schema.Padding.VALID, 1, 1, filterWidth=width, filterHeight=height)
        image = reshaped(x, (1, outer * height, width, inner), open_axis=1 if outer > 1 else 0)
        pooled = make("MAX_POOL_2D", [image], y.like((1, outer, 1, inner)), options)
        yield Offer("MAX_POOL_2D", reshaped(pooled, y.shape))


@rule("last-axis", "ARG_MAX ARG_MIN")
def last_axis(model: Model, root: Operator) -> Iterator[Offer]:
    """ARG_MAX along the last axis. -1 - q reverses the order of all int8 values, which makes a minimum a maximum."""
    x, y = root.inputs[0], root.output
    if len(axes := reduced_axes(root)) != 1 or not x.quantisation:
        return
    last = len(x.shape) - 1
    if axes != [last]:
        x = transposed(x, [*(axis for axis in range(last + 1) if axis not in axes), *axes])
    if root.op == "ARG_MIN" and x.dtype == "int8" and x.quantisation:
        x = make("SUB", [x.like(values=np.array([-1 - x.quantisation[1]])), x], x.like(), schema.SubOptionsT())
    elif root.op == "ARG_MIN" or axes == [last]:
        return
    result = make("ARG_MAX", [x, integers(last)], y.like(), schema.ArgMaxOptionsT(y.record.type))
    yield Offer("ARG_MAX along the last axis", result)


def _are_adjacent(axes: list[int]) -> bool:
    return axes[-1] - axes[0] < len(axes)


def _extents(x: Tensor, axes: list[int]) -> tuple[int, int, int]:
    """The number of elements along the axes before the reduced ones, along those, and along the axes after them."""
    return prod(x.shape[: axes[0]]), prod(x.shape[axis] for axis in axes), prod(x.shape[axes[-1] + 1 :])


def _rectangle(size: int) -> tuple[int, int]:
    """The height and width, as near to each other as they can be, that hold so many elements."""
    height = max(each for each in range(1, isqrt(size) + 1) if size % each == 0)
    return height, size // height
