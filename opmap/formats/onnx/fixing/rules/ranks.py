"""Carrying an operator in a rank that accelerators take, between reshapes.

Neighbouring axes that an operator treats alike are merged. A rewritten neighbour reads past the reshape between them.
"""

import math
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import onnx_ir as ir

from opmap.formats.onnx.fixing.builder import require
from opmap.formats.onnx.fixing.rule import Site, rule
from opmap.formats.onnx.fixing.rules.normalisation import reduced_axes

_USUAL_RANK = 4
_ELEMENTWISE = """Abs Acos Acosh Add And Asin Asinh Atan Atanh Cast Ceil Celu Clip Cos Cosh Div Elu Equal Erf Exp Floor
Gelu Greater GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Less LessOrEqual Log Max Mean Min Mish
Mod Mul Neg Not Or PRelu Pow Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Sum Swish Tan
Tanh ThresholdedRelu Where Xor"""
_ALONG_AXIS = (
    "ArgMax ArgMin Concat CumSum GatherElements Hardmax LogSoftmax LpNormalization ScatterElements Softmax Split TopK"
)
_REDUCTIONS = """ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
ReduceSumSquare"""
_SUMMARY = "the same in fewer axes"


class _Merged:
    """Groups of neighbouring axes. Each tensor is whole along all of a group, or broadcast along all of it."""

    def __init__(self, site: Site, shapes: Sequence[list[int]], apart: Collection[int] = (), marked: Any = ()) -> None:
        """Axes in `apart` stay alone. Those in `marked` merge only with each other."""
        self._site, self._rank = site, max(map(len, shapes))
        columns = list(zip(*map(self._aligned, shapes), strict=True))

        def kind(axis: int) -> object:
            return axis if axis in apart else (axis in marked, [size == 1 for size in columns[axis]])

        axes = [axis for axis, sizes in enumerate(columns) if axis in apart or axis in marked or max(sizes) > 1]
        self.groups = [list(group) for _, group in groupby(axes, kind)] or [[]]
        require(self._rank == 0 or self._rank > max(len(self.groups), _USUAL_RANK))

    def _aligned(self, shape: list[int]) -> list[int]:
        return [1] * (self._rank - len(shape)) + shape

    def sizes(self, shape: list[int]) -> list[int]:
        return [math.prod(self._aligned(shape)[axis] for axis in group) for group in self.groups]

    def operand(self, value: ir.Value) -> Any:
        return self._site.op.reshape(value, self.sizes(self._site.sizes(value)))

    def axes(self, axes: Collection[int]) -> list[int]:
        return [at for at, group in enumerate(self.groups) if group and group[0] in axes]


def _restored(site: Site, results: list[ir.Value]) -> Any:
    return [site.op.reshape(new, site.sizes(old)) for new, old in zip(results, site.node.outputs, strict=True)]


@rule("rank-elementwise", _SUMMARY, _ELEMENTWISE, "MatMul")
def elementwise(site: Site, *inputs: ir.Value) -> Any:
    """A scalar becomes a vector. MatMul broadcasts all but its last two axes."""
    data, rank = inputs[:1] if site.name == "Clip" else inputs, site.rank(site.result)
    require(site.name != "MatMul" or min(map(site.rank, data)) >= 2)
    merged = _Merged(site, list(map(site.sizes, data)), (rank - 2, rank - 1) if site.name == "MatMul" else ())
    return _restored(site, site.again(*(merged.operand(x) if site.rank(x) or not rank else x for x in data)))


@rule("rank-axis", _SUMMARY, _ALONG_AXIS)
def along_axis(site: Site, *inputs: ir.Value) -> Any:
    data = inputs if site.name in ("Concat", "GatherElements", "ScatterElements") else inputs[:1]
    shapes = list(map(site.sizes, data))
    require(shapes[0] and (site.facts.model.opset_imports[""] >= 13 or "max" not in site.name))
    axis = int(np.asarray(site.argument("axis")).item()) % len(shapes[0])
    require(len({(*shape[:axis], *shape[axis + 1 :]) for shape in shapes}) == 1)
    merged = _Merged(site, shapes, [axis])
    if site.name.endswith("Elements"):
        site.assume(inputs[1], -shapes[0][axis], shapes[0][axis] - 1)
    return _restored(site, site.again(*map(merged.operand, data), axis=merged.axes([axis])[0]))


@rule("rank-reduction", _SUMMARY, _REDUCTIONS)
def reduction(site: Site, x: ir.Value, *_: Any) -> Any:
    axes = reduced_axes(site, x)
    require(axes)
    merged = _Merged(site, [site.sizes(x)], marked=axes)
    return _restored(site, site.again(merged.operand(x), axes=merged.axes(axes)))


@rule("rank-norm", _SUMMARY, "LayerNormalization RMSNormalization")
def norm(site: Site, x: ir.Value, *parameters: ir.Value | None) -> Any:
    last = site.rank(x) - 1
    require(site.argument("axis") in (-1, last) and all(site.rank(each) == 1 for each in parameters if each))
    result = site.again(_Merged(site, [site.sizes(x)], [last]).operand(x), axis=-1, _outputs=1)[0]
    return site.op.reshape(result, site.sizes(x))


@rule("rank-spatial", "the same in two spatial axes", "BatchNormalization GroupNormalization InstanceNormalization")
def spatial(site: Site, x: ir.Value, *_: Any) -> Any:
    sizes = site.sizes(x)
    require(len(sizes) > _USUAL_RANK and site.argument("spatial", 1) and len(site.node.outputs) == 1)
    return _restored(site, site.again(site.op.reshape(x, [*sizes[:2], math.prod(sizes[2:-1]), sizes[-1]])))


@rule("rank-gather", _SUMMARY, "Gather")
def gather(site: Site, x: ir.Value, indices: ir.Value) -> Any:
    op, sizes = site.op, site.sizes(x)
    require(max(len(sizes), site.rank(site.result)) > _USUAL_RANK)
    axis = site.argument("axis") % len(sizes)
    blocks = op.reshape(x, [math.prod(sizes[:axis]), sizes[axis], math.prod(sizes[axis + 1 :])])
    return _restored(site, site.again(blocks, op.reshape(indices, [math.prod(site.sizes(indices))]), axis=1))


@rule("rank-by-axis", "the same, one axis at a time", "Expand Pad Slice Tile")
def by_axis(site: Site, x: ir.Value, *_: Any) -> Any:
    op, wanted = site.op, site.sizes(site.result)
    sizes = [1] * (len(wanted) - site.rank(x)) + site.sizes(x)
    require(len(sizes) > _USUAL_RANK)
    for axis, arguments in _changes(site, sizes, wanted).items():
        blocks = op.reshape(x, [math.prod(sizes[:axis]), sizes[axis], math.prod(sizes[axis + 1 :])])
        x, sizes[axis] = site.again(blocks, **arguments)[0], wanted[axis]
    return op.reshape(x, wanted)


def _changes(site: Site, sizes: list[int], wanted: list[int]) -> dict[int, dict[str, Any]]:
    """For each axis that the operator changes, the arguments that do so to the middle one of three."""
    rank = len(sizes)
    if site.name in ("Expand", "Tile"):
        name = "shape" if site.name == "Expand" else "repeats"
        return {at: {name: [1, wanted[at] // size, 1]} for at, size in enumerate(sizes) if size != wanted[at]}
    if site.name == "Pad":
        pads, axes = site.argument("pads"), site.argument("axes") or range(rank)
        ends = zip(axes, pads, pads[len(axes) :], strict=False)
        return {axis % rank: {"pads": [0, a, 0, 0, b, 0], "axes": None} for axis, a, b in ends if a or b}
    starts, ends, steps = (site.argument(name) for name in ("starts", "ends", "steps"))
    return {
        axis % rank: {"starts": [starts[at]], "ends": [ends[at]], "axes": [1], "steps": steps and [steps[at]]}
        for at, axis in enumerate(site.argument("axes") or range(len(starts)))
    }


@rule("rank-transpose", "transposes of at most four axes", "Transpose")
def transpose(site: Site, x: ir.Value) -> Any:
    """Each step moves the longest run of axes that is in order into its place."""
    op, sizes = site.op, site.sizes(x)
    require(len(sizes) > _USUAL_RANK)
    wanted = [axis for axis in site.argument("perm") or range(len(sizes))[::-1] if sizes[axis] > 1]
    order = sorted(wanted)
    for done in range(len(wanted)):
        start = end = order.index(wanted[done])
        while end < len(order) and order[end] == wanted[done + end - start]:
            end += 1
        if start > done:
            parts = order[:done], order[done:start], order[start:end], order[end:]
            x = op.transpose(op.reshape(x, [math.prod(sizes[axis] for axis in part) for part in parts]), [0, 2, 1, 3])
            order = parts[0] + parts[2] + parts[1] + parts[3]
    return op.reshape(x, site.sizes(site.result))


@rule("two-dimensional", "the same in two dimensions", "Conv ConvTranspose")
def two_dimensional(site: Site, x: ir.Value, weights: ir.Value, *_: Any) -> Any:
    require(site.rank(x) == 3)
    neutral = {"dilations": 1, "kernel_shape": 1, "output_padding": 0, "output_shape": 1, "strides": 1}
    changes = {name: [first, *given] for name, first in neutral.items() if (given := site.argument(name))}
    pads = (given := site.argument("pads")) and [0, given[0], 0, given[1]]
    operands = [site.op.Unsqueeze(each, axes=[2]) for each in (x, weights)]
    return site.op.Squeeze(site.again(*operands, **changes, pads=pads)[0], axes=[2])
