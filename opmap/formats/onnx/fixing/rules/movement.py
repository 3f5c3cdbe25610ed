"""Operators that only move elements, as other such operators.

Where the movement is the same in every run, the operator is run on the numbers 0, 1, 2 and so on in place of its data.
The result says where each element comes from, whatever the operator's attributes and opset.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from opmap.formats.onnx.fixing.builder import RESHAPES, require
from opmap.formats.onnx.fixing.rule import Site, rule
from opmap.formats.onnx.fixing.rules.constants import evaluated

_MOVERS = """CenterCropPad Compress DepthToSpace Expand Gather GatherElements GatherND Pad Resize ReverseSequence Slice
SpaceToDepth Tile Transpose Upsample"""
_SCATTERS = "Scatter ScatterElements ScatterND"
_MOST_TRACED = 2**24  # elements: float32, which all these operators take, counts exactly this far
MOST_INDICES = 2**20  # in a table that a rule adds to the model
_MOST_SLICES = 16  # along one axis


def _origins(site: Site, *sources: int) -> Any:
    """For each element of the result, its position among the elements of these inputs, taken one after the other."""
    inputs: list[Any] = list(site.node.inputs)
    require(site.name not in ("Resize", "Upsample") or site.argument("mode") == "nearest")
    require(site.argument("coordinate_transformation_mode") != "tf_crop_and_resize")
    require(site.argument("reduction", "none") == "none")
    require(all(site.facts.is_constant(each) for at, each in enumerate(inputs) if each and at not in sources))
    counts = [math.prod(site.sizes(inputs[at])) for at in sources]
    require(sum(counts) < _MOST_TRACED and math.prod(site.facts.static_shape(site.result) or ()) < _MOST_TRACED)
    numbers: Any = np.split(np.arange(1, sum(counts) + 1, dtype=np.float32), np.cumsum(counts))  # 0 is for padding
    for at, part in zip(sources, numbers, strict=False):
        inputs[at] = part.reshape(site.sizes(inputs[at]))
    origins = evaluated(site, site.again(*inputs, constant_value=None, value=None)[0]).astype(np.int32) - 1
    require(origins.size and origins.min() >= 0)
    return np.asarray(origins)


@rule("reshape", "a Reshape, as it lists its data in order", _MOVERS)
def reshape(site: Site, x: ir.Value, *_: Any) -> Any:
    origins = _origins(site, 0)
    require(np.array_equal(origins.ravel(), np.arange(math.prod(site.sizes(x)))))
    return site.op.reshape(x, origins.shape)


@rule("broadcast", "an Expand, as it repeats its data in order", "Gather GatherElements GatherND Tile")
def broadcast(site: Site, x: ir.Value, *_: Any) -> Any:
    origins = core = _origins(site, 0)
    for axis in range(origins.ndim):
        first = core.take([0], axis)
        core = first if (core == first).all() else core
    require(core.size < origins.size and np.array_equal(core.ravel(), np.arange(math.prod(site.sizes(x)))))
    return site.op.Expand(site.op.reshape(x, core.shape), list(origins.shape))


@rule("slices", "slices and a Concat", "Compress Gather GatherElements Resize ReverseSequence Tile Upsample")
def slices(site: Site, x: ir.Value, *_: Any) -> Any:
    """Equal if it picks positions along each axis, whatever the position along the others."""
    sizes, origins = site.sizes(x), _origins(site, 0)
    grid = origins
    if site.name == "Gather":
        axis = site.argument("axis") % len(sizes)
        grid = origins.reshape([*sizes[:axis], -1, *sizes[axis + 1 :]])
    require(grid.ndim == len(sizes) > 0)
    lines = [np.moveaxis(grid, axis, 0).reshape(size, -1)[:, 0] for axis, size in enumerate(grid.shape)]
    picks: Any = [np.unravel_index(line, sizes)[axis] for axis, line in enumerate(lines)]
    require(np.array_equal(np.ravel_multi_index(np.ix_(*picks), sizes), grid))
    for axis, positions in enumerate(picks):
        x = _take(site, x, axis, positions.tolist())
    return site.op.reshape(x, origins.shape)


@rule("gather", "a Gather of fixed positions", _MOVERS, _SCATTERS)
def gather(site: Site, x: ir.Value, *others: Any) -> Any:
    """Axes at either end that stay as they are stay out of the table of positions."""
    op, is_scatter = site.op, site.name in _SCATTERS.split()
    sizes, origins = site.sizes(x), _origins(site, *((0, 2) if is_scatter else (0,)))
    if is_scatter:
        sizes = [math.prod(sizes) + math.prod(site.sizes(others[1]))]
        require(np.count_nonzero(origins >= origins.size) == sizes[0] - origins.size)  # no index is there twice
        x = op.concat([op.Reshape(x, [-1]), op.Reshape(others[1], [-1])], 0)
    total = math.prod(sizes)
    ends = [(math.prod(sizes[:a]), math.prod(sizes[b:])) for b in range(len(sizes) + 1) for a in range(b + 1)]
    for outer, inner in sorted(set(ends), key=math.prod, reverse=True):
        if origins.size % (outer * inner) == 0:
            blocks, numbers = origins.reshape(outer, -1, inner), np.arange(total).reshape(outer, -1, inner)
            picks = blocks[0, :, 0] // inner
            if picks.max() < numbers.shape[1] and np.array_equal(numbers[:, picks], blocks):
                break
    require(picks.size <= MOST_INDICES)
    return op.reshape(op.Gather(op.reshape(x, numbers.shape), picks, axis=1), origins.shape)


@rule("pad", "slices and a Concat", "Pad")
def pad(site: Site, x: ir.Value, *_: Any) -> Any:
    """Negative padding crops first."""
    pads, mode = site.argument("pads"), site.argument("mode")
    fill = site.argument("constant_value", site.argument("value", 0))
    axes = site.argument("axes") or range(site.rank(x))
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        if before or after:
            kept = range(max(-before, 0), site.size(x, axis) - max(-after, 0))
            before, after = max(before, 0), max(after, 0)
            require(kept and (mode != "reflect" or max(before, after) < len(kept)))
            if mode == "constant":
                x = padded(site, site.op.slice(x, axis, kept), axis, before, after, fill)
            else:
                x = _take(site, x, axis, np.pad(kept, (before, after), mode).tolist())
    return x


def padded(site: Site, x: Any, axis: int, before: int, after: int, fill: Any) -> Any:
    def block(width: int) -> list[Any]:
        sizes = site.sizes(x)
        sizes[axis] = width
        return [site.op.Expand(np.array(fill, site.dtype(x)), sizes)] if width else []

    return site.op.concat([*block(before), x, *block(after)], axis)


def _take(site: Site, x: Any, axis: int, positions: Sequence[int]) -> Any:
    runs = list(_runs(positions))
    parts = dict.fromkeys(runs)
    require(len(parts) <= _MOST_SLICES and len(runs) <= _MOST_SLICES**2)
    parts = {run: site.op.slice(x, axis, run) for run in parts}
    return site.op.concat([parts[run] for run in runs], axis)


def _runs(positions: Sequence[int]) -> Iterator[range]:
    """Split positions into arithmetic progressions."""
    start = 0
    while start < len(positions):
        end = start + 1
        step = positions[end] - positions[start] if end < len(positions) else 0
        while step and end < len(positions) and positions[end] - positions[end - 1] == step:
            end += 1
        yield range(positions[start], positions[end - 1] + (step or 1), step or 1)
        start = end


@rule("split", "slices", "Split")
def split(site: Site, x: ir.Value, *_: Any) -> Any:
    axis = site.argument("axis")
    widths = [site.size(each, axis) for each in site.node.outputs]
    return [site.op.slice(x, axis, range(sum(widths[:at]), sum(widths[: at + 1]))) for at in range(len(widths))]


@rule("no-empty", "the same without its empty operands", "Concat")
def no_empty(site: Site, *inputs: ir.Value) -> Any:
    """Such as a cache of keys before the first token."""
    axis = site.argument("axis")
    kept = [x for x in inputs if not (shape := site.shape(x)) or shape[axis] != 0]
    require(0 < len(kept) < len(inputs))
    return site.op.concat(kept, axis)


@rule("merge-reshapes", "one Reshape", *RESHAPES)
def merge_reshapes(site: Site, x: ir.Value, *_: Any) -> Any:
    """Also gives a constant shape to a Reshape that computes one."""
    made = site.op.reshape(x, site.sizes(site.result))
    is_the_same = made.producer() in site.op.nodes and made.producer().inputs[0] is x and site.name == "Reshape"
    require(not (is_the_same and site.facts.is_constant(site.node.inputs[1])))
    return made


@rule("triangle", "a Where with a constant mask", "Trilu")
def triangle(site: Site, x: ir.Value, *_: Any) -> Any:
    ones: Any = np.ones((site.size(x, -2), site.size(x, -1)), bool)
    mask = (np.triu if site.argument("upper") else np.tril)(ones, np.asarray(site.argument("k", 0)).item())
    return site.op.And(x, mask) if site.dtype(x).kind == "b" else site.op.Where(mask, x, 0)
