"""Rules that compute now what does not depend on the model's inputs."""

import math
from typing import Any

import numpy as np
import onnx_ir as ir

from opmap.formats.onnx.fixing.builder import require
from opmap.formats.onnx.fixing.rule import Site, rule

_MOST_NEW_ELEMENTS = 2**22  # of a constant that is larger than its operands


@rule("fold", "a constant", "*")
def fold(site: Site, *inputs: ir.Value | None) -> Any:
    require(site.name != "Constant" and site.facts.is_constant(site.result))
    given = sum(math.prod(site.facts.static_shape(each) or ()) for each in inputs if each is not None)
    require(math.prod(site.facts.static_shape(site.result) or ()) <= max(given, _MOST_NEW_ELEMENTS))
    return [site.constant(each) if each.name else None for each in site.node.outputs]


@rule("fold-empty", "a constant, as it has no elements", "*")
def fold_empty(site: Site, *_: Any) -> Any:
    shape = site.facts.static_shape(site.result) or ()
    require(site.name != "Constant" and 0 in shape and isinstance(site.result.type, ir.TensorType))
    return np.zeros(shape, site.dtype(site.result))


@rule("fold-eye", "a constant", "EyeLike")
def fold_eye(site: Site, x: ir.Value) -> Any:
    rows, columns = site.sizes(x)
    return np.eye(rows, columns, site.argument("k"), site.dtype(site.result))


@rule(
    "dequantise-table",
    "a Gather from the dequantised table",
    lambda op, table, indices, scale: op.DequantizeLinear(op.Gather(table, indices), scale),
    lambda op, table, indices, scale, zero: op.DequantizeLinear(op.Gather(table, indices), scale, zero),
)
def dequantise_table(site: Site, table: ir.Value, indices: ir.Value, scale: ir.Value, zero: Any = None) -> Any:
    """Equal if the scale does not vary with the index: it is one number, or one for each column."""
    axis, rank = site.argument("axis", node=site.nodes[-1]) % site.rank(table), site.rank(site.result)
    is_by_column = site.argument("axis", 1) in (-1, rank - 1) and axis < site.rank(table) - 1
    require(site.constant(scale).size == 1 or (is_by_column and site.rank(scale) == 1))
    whole = site.again(table, **({"axis": -1} if site.constant(scale).size > 1 else {}))[0]
    return _look_up(site, whole, indices, axis)


@rule("dequantise-blocks", "a Gather from the dequantised table", "com.microsoft.GatherBlockQuantized")
def dequantise_blocks(site: Site, table: ir.Value, indices: ir.Value, *_: Any) -> Any:
    axis = site.argument("gather_axis", 0)
    return _look_up(site, site.again(table, np.arange(site.size(table, axis)))[0], indices, axis)


def _look_up(site: Site, table: ir.Value, indices: ir.Value, axis: int) -> Any:
    array = evaluated(site, table)
    site.assume(indices, -array.shape[axis], array.shape[axis] - 1)
    return site.op.Gather(array, indices, axis=axis)


def evaluated(site: Site, value: ir.Value) -> Any:
    """The array of a value that the replacement has built from constants."""
    site.facts.note(site.op.nodes)
    return site.constant(value)
