"""Norms, Softmax and reductions, in their simplest form or in simpler operators."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import onnx_ir as ir

from opmap.formats.onnx.fixing.builder import require
from opmap.formats.onnx.fixing.rule import Site, rule

_EPSILON = 1e-5  # the default of the operators that ONNX does not define
_LAYER_NORMS = "LayerNormalization RMSNormalization SimplifiedLayerNormalization"


@rule("plain-norm", "a norm over the last axis, with its scale and bias apart", "LayerNormalization RMSNormalization")
def plain_norm(site: Site, x: ir.Value, scale: ir.Value, bias: ir.Value | None = None) -> Any:
    sizes, axis = site.sizes(x), site.argument("axis", -1)
    width = math.prod(sizes[axis:])
    rows = site.op.reshape(x, [1, math.prod(sizes[:axis]), width])
    plain = site.again(rows, np.ones(width, site.dtype(scale)), *[None] * bool(bias), axis=-1, _outputs=1)[0]
    plain.type, plain.shape = scale.type, rows.shape
    return _affine(site, site.op.reshape(plain, sizes), scale, bias)


@rule("layer-norm", "means and arithmetic", _LAYER_NORMS)
def layer_norm(site: Site, x: ir.Value, scale: ir.Value, bias: ir.Value | None = None) -> Any:
    axes = list(range(site.rank(x)))[site.argument("axis", -1) :]
    result, mean, deviation = _standardised(site, x, axes, site.name == "LayerNormalization")
    result = _affine(site, site.op.cast(result, site.dtype(scale)), scale, bias)
    return [result, mean, site.op.Div(1, deviation)] if mean and len(site.node.outputs) > 1 else result


@rule(
    "skip-norm",
    "an Add and a norm",
    "com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization",
)
def skip_norm(site: Site, x: ir.Value, skip: ir.Value, scale: ir.Value, *others: ir.Value | None) -> Any:
    is_centred = site.node.op_type == "SkipLayerNormalization"
    shift, bias, *_ = [None] * (not is_centred) + [*others, None, None]
    total = _affine(site, site.op.Add(x, skip), None, bias)
    result = _standardised(site, total, [-1], is_centred, site.argument("epsilon", 1e-12))[0]
    return [_affine(site, site.op.cast(result, site.dtype(x)), scale, shift), None, None, total]


@rule("embedding-norm", "Gathers and a norm", "com.microsoft.EmbedLayerNormalization")
def embedding_norm(site: Site, tokens: ir.Value, segments: Any, words: ir.Value, places: ir.Value, *rest: Any) -> Any:
    """The second result counts the ones in each row of the mask."""
    op, (kinds, scale, bias, mask, positions, *_) = site.op, (*rest, None, None)
    lookups = [(words, tokens), (places, positions or op.constant(np.arange(site.size(tokens, 1)))), (kinds, segments)]
    rows = []
    for table, indices in lookups[: 3 if segments else 2]:
        site.assume(indices, 0, site.size(table, 0) - 1)  # any other is an error
        rows.append(op.Gather(table, indices))
    total = reduce(op.Add, rows)
    result = op.cast(_standardised(site, total, [-1], True, site.argument("epsilon", 1e-12))[0], site.dtype(words))
    lengths = mask and op.ReduceSum(op.cast(op.Equal(mask, 1), np.int32), axes=[1], keepdims=0)
    return [_affine(site, result, scale, bias), lengths, total]


@rule("group-norm", "means and arithmetic", "GroupNormalization InstanceNormalization")
def group_norm(site: Site, x: ir.Value, scale: ir.Value, bias: ir.Value) -> Any:
    """The scale is by channel, or in opset 18 by group."""
    op, sizes = site.op, site.sizes(x)
    groups, scales = site.argument("num_groups", sizes[1]), site.size(scale, 0)
    grouped = op.reshape(x, [sizes[0], groups, math.prod(sizes[1:]) // groups])
    result = op.cast(_standardised(site, grouped, [2], True)[0], site.dtype(x))
    result = op.reshape(result, [sizes[0], scales, math.prod(sizes[1:]) // scales])
    return op.reshape(_affine(site, result, op.reshape(scale, [scales, 1]), op.reshape(bias, [scales, 1])), sizes)


@rule("batch-norm", "a Sub, a Mul and an Add", "BatchNormalization")
def batch_norm(site: Site, x: ir.Value, *statistics: ir.Value) -> Any:
    op = site.op
    require(len(site.node.outputs) == 1 and not site.argument("training_mode") and site.argument("spatial", 1))
    scale, bias, mean, variance = (op.Reshape(each, [-1] + [1] * (site.rank(x) - 2)) for each in statistics)
    return _affine(site, op.Sub(x, mean), op.Div(scale, op.Sqrt(op.Add(variance, site.argument("epsilon")))), bias)


@rule("mean-variance-norm", "means and arithmetic", "MeanVarianceNormalization")
def mean_variance_norm(site: Site, x: ir.Value) -> Any:
    require(site.argument("epsilon") is None)
    return site.op.cast(_standardised(site, x, site.argument("axes"), True, 0)[0], site.dtype(x))


def _standardised(site: Site, x: Any, axes: list[int], is_centred: bool, epsilon: float | None = None) -> Any:
    """The result, the mean and the deviation, in float32 at least, as the operators compute them."""
    op, mean = site.op, None
    x = op.cast(x, np.promote_types(site.dtype(x), np.float32))
    if is_centred:
        x = op.Sub(x, mean := op.ReduceMean(x, axes=axes))
    epsilon = site.argument("epsilon", _EPSILON) if epsilon is None else epsilon
    deviation = op.Sqrt(op.Add(op.ReduceMean(op.Mul(x, x), axes=axes), epsilon))
    return op.Div(x, deviation), mean, deviation


def _affine(site: Site, x: Any, scale: ir.Value | None, bias: ir.Value | None) -> Any:
    scaled = site.op.Mul(x, scale) if scale else x
    return site.op.Add(scaled, bias) if bias else scaled


@rule("lp-norm", "a sum and a Div", "LpNormalization")
def lp_norm(site: Site, x: ir.Value) -> Any:
    """A vector of zeros stays as it is."""
    op, axes = site.op, [site.argument("axis")]
    norm = (
        op.ReduceSum(op.Abs(x), axes=axes)
        if site.argument("p") == 1
        else op.Sqrt(op.ReduceSum(op.Mul(x, x), axes=axes))
    )
    return op.Div(x, op.Where(op.Equal(norm, 0), 1, norm))


@rule("softmax", "Exp, a sum and arithmetic", "LogSoftmax Softmax")
def softmax(site: Site, x: ir.Value) -> Any:
    op, axes = site.op, _softmax_axes(site, x)
    shifted = op.Sub(x, op.ReduceMax(x, axes=axes))
    total = op.ReduceSum(powers := op.Exp(shifted), axes=axes)
    return op.Div(powers, total) if site.name == "Softmax" else op.Sub(shifted, op.Log(total))


@rule("hardmax", "an ArgMax and an Equal", "Hardmax")
def hardmax(site: Site, x: ir.Value) -> Any:
    op, sizes, axes = site.op, site.sizes(x), _softmax_axes(site, x)
    outer, width, inner = map(math.prod, (sizes[: axes[0]], sizes[axes[0] : axes[-1] + 1], sizes[axes[-1] + 1 :]))
    first = op.ArgMax(op.reshape(x, [outer, width, inner]), axis=1)
    return op.reshape(op.cast(op.Equal(first, np.arange(width)[:, None]), site.dtype(x)), sizes)


def _softmax_axes(site: Site, x: ir.Value) -> list[int]:
    """Before opset 13, these operators take all the axes from `axis` on."""
    axes = list(range(site.rank(x)))[site.argument("axis") :]
    return axes[:1] if site.facts.model.opset_imports[""] >= 13 else axes


def reduced_axes(site: Site, x: ir.Value) -> list[int]:
    axes = site.argument("axes")
    require(axes or not site.argument("noop_with_empty_axes"))
    return sorted({axis % site.rank(x) for axis in axes or range(site.rank(x))})


@rule("reduce-sum", "a ReduceSum", "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMean ReduceSumSquare")
def reduce_sum(site: Site, x: ir.Value, *_: Any) -> Any:
    op, name, axes, keeps = site.op, site.name.removeprefix("Reduce"), reduced_axes(site, x), site.argument("keepdims")
    dtype = site.dtype(x)
    require(axes and (dtype.kind == "f" or name in ("L1", "SumSquare")))
    x = op.cast(x, np.float32) if dtype == np.float16 else x

    def total(terms: Any) -> Any:
        return op.ReduceSum(terms, axes=axes, keepdims=keeps)

    def log_sum_exp() -> Any:
        largest = op.ReduceMax(x, axes=axes)
        shift = op.Where(op.Less(op.Abs(largest), math.inf), largest, 0)
        return op.Add(op.Log(total(op.Exp(op.Sub(x, shift)))), shift if keeps else op.Squeeze(shift, axes=axes))

    forms: dict[str, Callable[[], Any]] = {
        "L1": lambda: total(op.Abs(x)),
        "L2": lambda: op.Sqrt(total(op.Mul(x, x))),
        "LogSum": lambda: op.Log(total(x)),
        "LogSumExp": log_sum_exp,
        "Mean": lambda: op.Div(total(x), math.prod(site.size(x, axis) for axis in axes)),
        "SumSquare": lambda: total(op.Mul(x, x)),
    }
    return op.cast(forms[name](), dtype)
