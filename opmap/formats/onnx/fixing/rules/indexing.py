"""Operators whose indices are computed at run time."""

import math
from typing import Any

import numpy as np
import onnx_ir as ir

from opmap.formats.onnx.fixing.builder import require
from opmap.formats.onnx.fixing.rule import Site, rule

_MOST_POSITIONS = 2**31  # an accelerator's indices are 32 bits wide
_MOST_COMPARISONS = 2**22  # of positions with indices, each of which is an element of a tensor
_REDUCTIONS = {
    "add": ("Add", "ReduceSum", 0),
    "max": ("Max", "ReduceMax", -math.inf),
    "min": ("Min", "ReduceMin", math.inf),
}


@rule("vector-index", "a Gather with a vector of indices", "Gather")
def vector_index(site: Site, x: ir.Value, indices: ir.Value) -> Any:
    op, axis = site.op, site.argument("axis") % site.rank(x)
    require(site.rank(indices) != 1)
    picked = op.Gather(x, op.Reshape(indices, [-1]), axis=axis)
    return op.reshape(picked, site.sizes(site.result)) if site.rank(indices) else op.Squeeze(picked, axes=[axis])


@rule("flat-index", "a Gather from the flattened data", "GatherElements GatherND")
def flat_index(site: Site, x: ir.Value, indices: ir.Value) -> Any:
    op, sizes, shape = site.op, site.sizes(x), site.sizes(indices)
    require(math.prod(sizes) < _MOST_POSITIONS and not site.facts.is_constant(indices))
    if site.name == "GatherND":
        batches, depth = site.argument("batch_dims", 0), shape[-1]
        axes, leading = list(range(batches, batches + depth)), sizes[: batches + depth]
        starts: Any = np.repeat(np.arange(math.prod(sizes[:batches])), math.prod(shape[batches:-1]))
        starts *= math.prod(leading[batches:])
    else:
        axes, leading = [site.argument("axis") % len(sizes)], sizes
        coordinates = np.indices(shape)
        coordinates[axes[0]] = 0
        starts = np.ravel_multi_index(tuple(coordinates), sizes).ravel()
    site.assume(indices, -min(sizes[axis] for axis in axes), min(sizes[axis] for axis in axes) - 1)
    columns = op.reshape(op.cast(indices, np.int32), [len(starts), len(axes)])
    positions = op.constant(starts[:, None], np.int32)
    for at, axis in enumerate(axes):
        index = _from_start(site, op.slice(columns, 1, range(at, at + 1)), sizes[axis])
        positions = op.Add(positions, op.Mul(index, math.prod(leading[axis + 1 :])))
    rows = op.reshape(x, [math.prod(leading), math.prod(sizes[len(leading) :])])
    return op.reshape(op.Gather(rows, op.reshape(positions, [len(starts)])), site.sizes(site.result))


@rule("scatter-reduce", "a Where and a reduction", "ScatterElements ScatterND")
def scatter_reduce(site: Site, x: ir.Value, indices: ir.Value, updates: ir.Value) -> Any:
    """Each position is compared with every index, and reduces the updates of those that are equal to it."""
    op, sizes, shape, kind = site.op, site.sizes(x), site.sizes(indices), site.argument("reduction", "none")
    require(kind in _REDUCTIONS and site.dtype(x).kind == "f")
    if site.name == "ScatterND":
        require(shape[-1] == 1)
        axis, count = 0, math.prod(shape)
    else:
        axis = site.argument("axis") % len(sizes)
        count = shape[axis]
        require(shape == [*sizes[:axis], count, *sizes[axis + 1 :]])
    require(math.prod(sizes) * count <= _MOST_COMPARISONS)
    outer, size, (join, reduction, neutral) = math.prod(sizes[:axis]), sizes[axis], _REDUCTIONS[kind]
    site.assume(indices, -size, size - 1)  # any other is an error

    def spread(value: ir.Value) -> Any:
        return op.reshape(value, [outer, 1, count, math.prod(site.sizes(value)) // (outer * count)])

    positions: Any = np.arange(size, dtype=np.int32).reshape(1, size, 1, 1)
    is_hit = op.Equal(_from_start(site, op.cast(spread(indices), np.int32), size), positions)
    reduced = op.call(reduction, op.Where(is_hit, spread(updates), neutral), axes=[2], keepdims=0)
    return op.call(join, x, op.reshape(reduced, sizes))


@rule("cache-update", "a ScatterElements", "TensorScatter")
def cache_update(site: Site, cache: ir.Value, update: ir.Value, starts: ir.Value | None = None) -> Any:
    op, sizes, axis = site.op, site.sizes(update), site.argument("axis") % site.rank(cache)
    require(site.argument("mode") == "linear")
    positions = op.constant(np.arange(sizes[axis]).reshape([-1] + [1] * (len(sizes) - 1 - axis)), np.int32)
    if starts:
        site.assume(starts, 0, site.size(cache, axis) - sizes[axis])  # any other is an error
        positions = op.Add(op.reshape(op.cast(starts, np.int32), [sizes[0]] + [1] * (len(sizes) - 1)), positions)
    return op.ScatterElements(cache, op.Expand(positions, sizes), update, axis=axis)


@rule("one-hot", "an Equal and a Where", "OneHot")
def one_hot(site: Site, indices: ir.Value, depth: ir.Value, values: ir.Value) -> Any:
    op, rank, count = site.op, site.rank(indices) + 1, int(site.constant(depth).item())
    require(site.dtype(indices).kind == "i" and site.facts.model.opset_imports[""] >= 11)
    axis, (off, on) = site.argument("axis") % rank, site.constant(values)
    classes = np.arange(count, dtype=site.dtype(indices)).reshape([-1] + [1] * (rank - 1 - axis))
    return op.Where(op.Equal(op.Unsqueeze(_from_start(site, indices, count), axes=[axis]), classes), on, off)


def _from_start(site: Site, index: Any, size: int) -> Any:
    """A negative index counts from the end."""
    return site.op.Add(index, site.op.Mul(site.op.cast(site.op.Less(index, 0), site.dtype(index)), size))


@rule("last-index", "a search from the other end", "ArgMax ArgMin")
def last_index(site: Site, x: ir.Value) -> Any:
    require(site.argument("select_last_index"))
    last = site.size(x, site.argument("axis")) - 1
    backwards = site.op.slice(x, site.argument("axis"), range(last, -1, -1))
    return site.op.Sub(last, site.again(backwards, select_last_index=None)[0])


@rule("largest", "a sorted TopK of the largest", "TopK")
def largest(site: Site, x: ir.Value, *_: Any) -> Any:
    """Only floats can all be negated."""
    require(site.argument("largest", 1) == 0 and site.argument("sorted") and site.dtype(x).kind == "f")
    values, indices = site.again(site.op.Mul(x, -1), largest=1)
    return site.op.Mul(values, -1), indices
