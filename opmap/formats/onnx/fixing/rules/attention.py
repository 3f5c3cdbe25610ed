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
    """For separate queries, keys and values, without a cache."""
    bias, padding, scores_bias, *cache = (*others, None, None, None)
    require(key and value and not any(cache) and site.rank(query) == site.rank(key) == site.rank(value) == 3)
    return _attend(site, [query, key, value], bias, padding, scores_bias)


@rule("self-attention", "three MatMuls and a Softmax", "com.microsoft.Attention")
def self_attention(site: Site, x: ir.Value, weights: ir.Value, *others: ir.Value | None) -> Any:
    bias, padding, past, scores_bias, *_ = (*others, *[None] * 4)
    require(not past and not site.argument("do_rotary"))
    ends = np.cumsum([0, *site.argument("qkv_hidden_sizes", [site.size(weights, 1) // 3] * 3)]).tolist()
    parts = [site.op.MatMul(x, site.op.slice(weights, 1, columns)) for columns in map(range, ends, ends[1:])]
    return _attend(site, parts, bias, padding, scores_bias)


def _attend(site: Site, operands: list[Any], bias: Any, padding: Any, scores_bias: Any) -> Any:
    op, heads, parts, start = site.op, site.argument("num_heads"), [], 0
    require(not site.argument("unidirectional"))
    for x, order in zip(operands, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True):
        batch, length, width = site.sizes(x)
        biased = op.Add(x, op.slice(bias, 0, range(start, start + width))) if bias else x
        parts.append(op.transpose(op.reshape(biased, [batch, length, heads, width // heads]), order))
        start += width
    scores = op.Mul(op.MatMul(parts[0], parts[1]), site.argument("scale") or site.size(parts[0], -1) ** -0.5)
    if padding:  # for each sequence, a flag for each key, or the number of keys
        require(site.sizes(padding) in ([batch, length], [batch]))
        mask = op.Reshape(padding, [batch, 1, 1, -1])
        is_kept = op.Greater(mask, 0 if site.rank(padding) == 2 else np.arange(length, dtype=np.int32))
        keep, drop = np.array([0, site.argument("mask_filter_value", -10000)], site.dtype(scores))
        scores_bias = op.Add(op.Where(is_kept, keep, drop), scores_bias or 0)
    mixed = op.MatMul(op.Softmax(op.Add(scores, scores_bias) if scores_bias else scores, axis=3), parts[2])
    return op.reshape(op.transpose(mixed, [0, 2, 1, 3]), [*site.sizes(operands[0])[:2], width])
