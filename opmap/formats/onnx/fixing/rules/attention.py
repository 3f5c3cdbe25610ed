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
    bias, padding, past, scores_bias, *_ = [*others] + [None] * 4
    require(not past and not site.argument("do_rotary"))
    ends: Any = np.cumsum([0, *site.argument("qkv_hidden_sizes", [site.size(weights, 1) // 3] * 3)]).tolist()
    parts = [site.op.MatMul(x, site.op.slice(weights, 1, columns)) for columns in map(range, ends, ends[1:])]
    return _attend(site, parts, bias, padding, scores_bias)


@rule("rotary", "products with the rows of its tables", "com.microsoft.RotaryEmbedding")
def rotary(site: Site, x: ir.Value, positions: ir.Value, cosines: ir.Value, sines: ir.Value) -> Any:
    """`positions` has one for each token, or only the first."""
    op, sizes, (rows, half) = site.op, site.sizes(x), site.sizes(cosines)
    require(site.argument("scale", 1) == 1 and not site.argument("is_packed_batching"))
    require(site.argument("rotary_embedding_dim", 0) in (0, 2 * half))
    heads, length = site.argument("num_heads") or sizes[-1] // (2 * half), sizes[-2]
    split = sizes if len(sizes) == 4 else [*sizes[:2], heads, sizes[2] // heads]
    is_offset = site.sizes(positions) == [1]
    site.assume(positions, 0, rows - (length if is_offset else 1))
    positions = op.Add(positions, np.arange(length)) if is_offset else positions
    picks = op.Reshape(positions, [-1, 1, length] if len(sizes) == 4 else [-1, length, 1])
    cos, sin, x = op.Gather(cosines, picks), op.Gather(sines, picks), op.reshape(x, split)
    is_paired = site.argument("interleaved")
    halves = (range(0, 2 * half, 2), range(1, 2 * half, 2)) if is_paired else (range(half), range(half, 2 * half))
    real, imaginary = (op.slice(x, 3, each) for each in halves)
    parts = [op.Sub(op.Mul(real, cos), op.Mul(imaginary, sin)), op.Add(op.Mul(imaginary, cos), op.Mul(real, sin))]
    if is_paired:
        parts = [op.reshape(op.concat([op.Reshape(each, [-1, 1]) for each in parts], 1), [*split[:3], 2 * half])]
    rest = range(2 * half, split[3])
    return op.reshape(op.concat([*parts, op.slice(x, 3, rest)] if rest else parts, 3), sizes)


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
