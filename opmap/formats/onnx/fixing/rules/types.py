"""Carrying an operator in a type that accelerators take, between casts that lose nothing."""

from typing import Any

import numpy as np
import onnx_ir as ir

from opmap.formats.onnx.fixing.builder import require
from opmap.formats.onnx.fixing.ranges import Range, Ranges, is_within, limits
from opmap.formats.onnx.fixing.rule import Site, rule

# Accelerators compute float32 in half precision, which holds the whole numbers only this far.
_WHOLE_FLOATS = (-2048, 2048)
_SELECTING = """ArgMax ArgMin Clip Compress Concat DepthToSpace Equal Expand Flatten Gather GatherElements GatherND
Greater GreaterOrEqual Less LessOrEqual Max MaxPool Min Pad ReduceMax ReduceMin Reshape ReverseSequence ScatterElements
ScatterND Slice SpaceToDepth Split Squeeze Tile TopK Transpose Trilu Unsqueeze Where"""
_COMPUTING = "Abs Add CumSum MatMul Mul Neg ReduceSum Relu Sign Sub"


@rule("as-int32", "the same in int32, which holds all its values", _SELECTING, _COMPUTING, "Div Mod")
def as_int32(site: Site, *inputs: ir.Value | None) -> Any:
    return _carried(site, inputs, np.int32, limits(np.int32))


@rule("as-float", "the same in float32, which holds all its values", _SELECTING, _COMPUTING)
def as_float(site: Site, *inputs: ir.Value | None) -> Any:
    return _carried(site, inputs, np.float32, _WHOLE_FLOATS)


def _carried(site: Site, inputs: Any, carrier: Any, exact: Range) -> Any:
    """Equal if the carrier holds every operand and result, and the original does not wrap around."""
    schema, ranges = site.facts.schema(site.node), Ranges(site.facts)
    require(schema and site.argument("reduction", "none") == "none")
    variable = schema.inputs[1 if site.name == "Where" else 0].type_str
    data = [
        x for at, x in enumerate(inputs) if x and schema.inputs[min(at, len(schema.inputs) - 1)].type_str == variable
    ]
    dtype = site.dtype(data[0])
    require(dtype != carrier)
    if not (dtype == np.float16 and carrier == np.float32):
        for x in data:
            _require_within(site, ranges, x, exact)
        if site.name in _COMPUTING.split():
            result = ranges.before_overflow(site.result)
            require(is_within(result, exact) and is_within(result, limits(dtype)))
        if site.name in ("Div", "Mod"):  # the lowest integer overflows when it is divided by -1
            require(site.constant(inputs[1]).min() > 0)
    results = site.again(*(site.op.cast(x, carrier) if x in data else x for x in inputs))
    return [site.op.cast(new, site.dtype(old)) for new, old in zip(results, site.node.outputs, strict=True)]


def _require_within(site: Site, ranges: Ranges, value: ir.Value, exact: Range) -> None:
    found = ranges.of(value)
    require(is_within(found, exact))
    if found and site.dtype(value).kind != "b":
        site.assume(value, *found)


@rule("int32-indices", "the same with int32 indices", "Gather GatherElements ScatterElements")
def int32_indices(site: Site, x: ir.Value, indices: ir.Value, *_: Any) -> Any:
    """An index that int32 cannot hold is outside the data, and so an error."""
    size = site.size(x, site.argument("axis"))
    require(site.dtype(indices) == np.int64 and size <= limits(np.int32)[1])
    site.assume(indices, -size, size - 1)
    return site.again(x, site.op.cast(indices, np.int32))


@rule("direct-cast", "one Cast, as the first loses nothing", "Cast")
def direct_cast(site: Site, between: ir.Value) -> Any:
    x = site.absorb(between, "Cast").inputs[0]
    first, second, third = site.dtype(x), site.dtype(between), site.dtype(site.result)
    require({first.kind, second.kind, third.kind} <= set("biuf") and np.can_cast(first, second))
    require(first.kind == second.kind or first.kind == "b" or "f" not in (first.kind, second.kind))
    return site.op.cast(x, third)


@rule("cast-by-int32", "two casts, by way of int32", "Cast")
def cast_by_int32(site: Site, x: ir.Value) -> Any:
    require(np.int32 not in (site.dtype(x), site.dtype(site.result)))
    _require_within(site, Ranges(site.facts), x, limits(np.int32))
    return site.again(site.op.cast(x, np.int32))


@rule("logic", "comparisons of int32", "And Not Or Xor")
def logic(site: Site, *inputs: ir.Value) -> Any:
    op = site.op
    numbers = [op.cast(each, np.int32) for each in inputs]
    if site.name == "Not":
        return op.Equal(numbers[0], 0)
    total = op.Add(*numbers)
    return op.Equal(total, 1) if site.name == "Xor" else op.Greater(total, int(site.name == "And"))


@rule("bitwise-logic", "logic, as its operands are 0 or 1", "BitwiseAnd BitwiseOr BitwiseXor")
def bitwise_logic(site: Site, *inputs: ir.Value) -> Any:
    for each in inputs:
        _require_within(site, Ranges(site.facts), each, (0, 1))
    truths = [site.op.cast(each, bool) for each in inputs]
    return site.op.cast(site.op.call(site.name.removeprefix("Bitwise"), *truths), site.dtype(inputs[0]))


@rule("bit-arithmetic", "arithmetic with powers of two", "BitShift BitwiseAnd")
def bit_arithmetic(site: Site, x: ir.Value, bits: ir.Value) -> Any:
    """A right shift or a mask of low bits, of numbers that a float holds, as accelerators divide in floats."""
    op, array = site.op, site.constant(bits).astype(np.int64)
    _require_within(site, Ranges(site.facts), x, (0, _WHOLE_FLOATS[1]))
    require(array.size and array.min() >= 0 and array.max() < (8 if site.name == "BitShift" else _WHOLE_FLOATS[1]))
    require(site.argument("direction") == "RIGHT" if site.name == "BitShift" else not (array & (array + 1)).any())
    number, divisor = op.cast(x, np.int32), np.asarray(2**array if site.name == "BitShift" else array + 1, np.int32)
    quotient = op.Div(number, divisor)
    return op.cast(quotient if site.name == "BitShift" else op.Sub(number, op.Mul(quotient, divisor)), site.dtype(x))
