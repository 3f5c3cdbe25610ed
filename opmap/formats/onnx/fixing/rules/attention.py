"""Attention. Where a compiler takes it in no form, `expand` writes it out."""

import math
from typing import Any

import numpy as np
import onnx_ir as ir

from opmap.formats.onnx.fixing.builder import require
from opmap.formats.onnx.fixing.rule import Site, rule


@rule("additive-mask", "the same with an additive mask", "Attention")
def additive_mask(site: Site, query: ir.Value, key: ir.Value, value: ir.Value, mask: Any = None, *_: Any) -> Any:
    """ONNX defines a boolean mask so. With a finite number for -inf, a fully masked row would not give zeros."""
    require(mask and site.dtype(mask).kind == "b")
    keep, drop = np.array([0, -math.inf], site.dtype(query))
    return site.again(query, key, value, site.op.Where(mask, keep, drop))


@rule("multi-head", "two MatMuls and a Softmax", "com.microsoft.MultiHeadAttention")
def multi_head(site: Site, query: ir.Value, key: Any = None, value: Any = None, *others: ir.Value | None) -> Any:
    """For separate queries, keys and values, without a padding mask or a cache."""
    op, heads = site.op, site.argument("num_heads")
    bias, padding, scores_bias, *cache = (*others, None, None, None)
    require(key and value and not padding and not any(cache) and not site.argument("unidirectional"))
    require(site.rank(query) == site.rank(key) == site.rank(value) == 3)
    parts, start = [], 0
    for x, order in ((query, [0, 2, 1, 3]), (key, [0, 2, 3, 1]), (value, [0, 2, 1, 3])):
        batch, length, width = site.sizes(x)
        biased = op.Add(x, op.slice(bias, 0, range(start, start + width))) if bias else x
        parts.append(op.transpose(op.reshape(biased, [batch, length, heads, width // heads]), order))
        start += width
    scores = op.Mul(op.MatMul(parts[0], parts[1]), site.argument("scale") or site.size(parts[0], -1) ** -0.5)
    mixed = op.MatMul(op.Softmax(op.Add(scores, scores_bias) if scores_bias else scores, axis=3), parts[2])
    return op.reshape(op.transpose(mixed, [0, 2, 1, 3]), [*site.sizes(query)[:2], site.size(value, 2)])
