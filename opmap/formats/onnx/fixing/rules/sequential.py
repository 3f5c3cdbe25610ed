"""Operators that combine neighbours along an axis, as slices and elementwise operators: products, scans and pools."""

import math
from functools import reduce
from typing import Any

import numpy as np
import onnx_ir as ir

from opmap.formats.onnx.fixing.builder import require
from opmap.formats.onnx.fixing.rule import Site, rule
from opmap.formats.onnx.fixing.rules.constants import evaluated
from opmap.formats.onnx.fixing.rules.movement import MOST_INDICES, padded
from opmap.formats.onnx.fixing.rules.normalisation import reduced_axes

_LARGEST_WINDOW = 32  # along one axis of a pool


@rule("halve", "products of halves", "ReduceProd")
def halve(site: Site, x: ir.Value, *_: Any) -> Any:
    op = site.op
    require(site.dtype(x).kind == "f")
    for axis in reduced_axes(site, x):
        while (size := site.size(x, axis)) > 1:
            half = size // 2
            pairs = op.Mul(op.slice(x, axis, range(half)), op.slice(x, axis, range(half, 2 * half)))
            x = op.concat([pairs, op.slice(x, axis, range(size - 1, size))], axis) if size % 2 else pairs
    return op.reshape(x, site.sizes(site.result))


@rule("scan", "shifted copies, combined in a logarithmic number of steps", "CumProd CumSum")
def scan(site: Site, x: ir.Value, axis_input: ir.Value) -> Any:
    op, axis = site.op, int(site.constant(axis_input).item()) % site.rank(x)
    size, (combine, neutral) = site.size(x, axis), (op.Add, 0) if site.name == "CumSum" else (op.Mul, 1)
    require(size > 1)

    def shifted(value: Any, by: int) -> Any:
        if site.argument("reverse"):
            return padded(site, op.slice(value, axis, range(by, size)), axis, 0, by, neutral)
        return padded(site, op.slice(value, axis, range(size - by)), axis, by, 0, neutral)

    x = shifted(x, 1) if site.argument("exclusive") else x
    for step in range((size - 1).bit_length()):
        x = combine(x, shifted(x, 2**step))
    return x


@rule("global-pool", "a reduction", "GlobalAveragePool GlobalLpPool GlobalMaxPool")
def global_pool(site: Site, x: ir.Value) -> Any:
    name = {"GlobalAveragePool": "Mean", "GlobalMaxPool": "Max"}.get(site.name, f"L{site.argument('p')}")
    return site.op.call(f"Reduce{name}", x, axes=list(range(2, site.rank(x))))


@rule("pool-by-axis", "a two-dimensional pool along each axis", "AveragePool MaxPool")
def pool_by_axis(site: Site, x: ir.Value) -> Any:
    """A window is a product of intervals, so its maximum and its mean can be taken one axis at a time."""
    op, sizes, wanted = site.op, site.sizes(x), site.sizes(site.result)
    require(len(sizes) != 4)
    for axis, (kernel, stride, dilation, before, after) in enumerate(_windows(site, x), 2):
        if (kernel, stride, before, after) != (1, 1, 0, 0):
            flat = op.reshape(x, [1, math.prod(sizes[:axis]), sizes[axis], math.prod(sizes[axis + 1 :])])
            window = {"kernel_shape": [kernel, 1], "strides": [stride, 1], "pads": [before, 0, after, 0]}
            dilations = [dilation, 1] if dilation > 1 else None
            x = site.again(flat, **window, dilations=dilations, auto_pad=None, _outputs=1)[0]
            sizes[axis] = wanted[axis]
            require(site.size(x, 2) == wanted[axis])
    return op.reshape(x, wanted)


@rule("pool-as-slices", "strided slices, combined", "AveragePool LpPool MaxPool")
def pool_as_slices(site: Site, x: ir.Value) -> Any:
    op, dtype, sizes = site.op, site.dtype(x), site.sizes(x)
    if site.name == "MaxPool":
        return _pooled(site, x, op.Max, -math.inf if dtype.kind == "f" else np.iinfo(dtype).min)
    if site.name == "LpPool":
        return op.Pow(
            _pooled(site, op.Pow(op.Abs(x), np.array(site.argument("p"), dtype)), op.Add, 0),
            np.array(1 / site.argument("p"), dtype),
        )
    ones = op.constant(np.ones([1, 1, *sizes[2:]], dtype))  # the pool itself tells what it divides each window by
    weights = evaluated(site, op.Div(site.again(ones)[0], _pooled(site, ones, op.Add, 0)))
    return op.Mul(_pooled(site, x, op.Add, 0), weights)


@rule("pool-indices", "a Gather of its windows, and an ArgMax", "MaxPool")
def pool_indices(site: Site, x: ir.Value) -> Any:
    """A position in the padding reads the window's first element instead, which changes no first maximum."""
    op, sizes, wanted = site.op, site.sizes(x), site.sizes(site.result)
    require(len(site.node.outputs) == 2 and not site.argument("storage_order") and math.prod(sizes) < 2**31)
    require(math.prod([*wanted[2:], *site.argument("kernel_shape")]) <= MOST_INDICES)
    table: Any = np.zeros([1, 1], np.int32)  # for each window, the positions of its elements in their channel
    for size, count, (kernel, stride, dilation, before, _) in zip(
        sizes[2:], wanted[2:], _windows(site, x), strict=True
    ):
        along = np.arange(count)[:, None] * stride + np.arange(kernel) * dilation - before
        is_inside = (along >= 0) & (along < size)
        require(is_inside.any(1).all())
        along = np.where(is_inside, along, along[range(count), is_inside.argmax(1), None])
        table = (table[:, None, :, None] * size + along[:, None]).reshape(len(table) * count, -1).astype(np.int32)
    channels, area, (count, width) = math.prod(sizes[:2]), math.prod(sizes[2:]), table.shape
    windows = op.Gather(op.reshape(x, [channels, area]), table, axis=1)
    first = op.cast(op.ArgMax(windows, axis=2, keepdims=0), np.int32)
    positions = op.Gather(table.ravel(), op.Add(first, np.arange(count, dtype=np.int32) * width))
    indices = op.Add(positions, np.arange(channels, dtype=np.int32)[:, None] * area)
    return op.reshape(op.ReduceMax(windows, axes=[2]), wanted), op.cast(op.reshape(indices, wanted), np.int64)


@rule("unpool", "a ScatterElements into zeros", "MaxUnpool")
def unpool(site: Site, x: ir.Value, indices: ir.Value, *_: Any) -> Any:
    """No index may be there twice, so they must come from a pool whose windows do not overlap."""
    op, wanted, pool = site.op, site.sizes(site.result), site.absorb(indices, "MaxPool")
    kernels, strides = site.argument("kernel_shape", node=pool), site.argument("strides", 1, node=pool)
    require(np.all(np.multiply(kernels, site.argument("dilations", 1, node=pool)) <= strides))
    zeros = op.Expand(np.zeros(1, site.dtype(x)), [math.prod(wanted)])
    return op.reshape(op.ScatterElements(zeros, op.Reshape(indices, [-1]), op.Reshape(x, [-1])), wanted)


def _pooled(site: Site, x: Any, combine: Any, neutral: float) -> Any:
    for axis, (kernel, stride, dilation, before, _) in enumerate(_windows(site, x), 2):
        require(kernel <= _LARGEST_WINDOW)
        span = (site.size(site.result, axis) - 1) * stride + 1
        x = padded(site, x, axis, before, max(span + (kernel - 1) * dilation - before - site.size(x, axis), 0), neutral)
        starts = range(0, kernel * dilation, dilation)
        x = reduce(combine, [site.op.slice(x, axis, range(start, start + span, stride)) for start in starts])
    return x


def _windows(site: Site, x: ir.Value) -> list[tuple[int, ...]]:
    """For each spatial axis: the kernel's size, the stride, the dilation, and the padding before and after."""
    kernels = site.argument("kernel_shape")
    count, mode = len(kernels), site.argument("auto_pad")
    strides, dilations = (site.argument(name) or [1] * count for name in ("strides", "dilations"))
    pads = site.argument("pads") or [0] * 2 * count
    for at in range(count if mode.startswith("SAME") else 0):
        reach = (site.size(site.result, at + 2) - 1) * strides[at] + (kernels[at] - 1) * dilations[at] + 1
        total = max(reach - site.size(x, at + 2), 0)
        pads[at] = (total + (mode == "SAME_LOWER")) // 2
        pads[at + count] = total - pads[at]
    return list(zip(kernels, strides, dilations, pads[:count], pads[count:], strict=True))
