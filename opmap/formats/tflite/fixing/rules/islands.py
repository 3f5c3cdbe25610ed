"""Float islands and chains of casts, as the integer operator that they amount to."""

from collections.abc import Iterator
from copy import copy

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opmap.formats.tflite.fixing.kinds import BINARY, ONLY_FLOAT, UNARY, has_activation, is_selecting
from opmap.formats.tflite.fixing.model import Model
from opmap.formats.tflite.fixing.rule import Offer, rule
from opmap.formats.tflite.fixing.tensors import NARROW, Operator, Tensor, integers, make, operators_between, tensor
from opmap.graph.analyses import post_order

_HAS_INTEGER_FORM = (UNARY | BINARY) - ONLY_FLOAT
# Functions that converters leave written out in several operators.
_WRITTEN_OUT = ("RELU", "RELU6", "RELU_N1_TO_1", "ABS", "ELU", "HARD_SWISH", "LOGISTIC", "TANH", "RSQRT")
_LONGEST_CHAIN = 32


@rule("integer-operator", "QUANTIZE")
def integer_operator(model: Model, root: Operator) -> Iterator[Offer]:
    """Element-wise float arithmetic between quantised tensors, with operators that only select before and after it.

    Integer kernels round in their own way, so only a table of all values tells whether one is equal.
    """
    y, after = _selected_from(root.inputs[0])
    if y.dtype != "float32" or not root.output.is_quantised:
        return
    floats = post_order([y], _arithmetic_operands)
    entries = {each: _in_integers(each) for each in floats if not _arithmetic_operands(each)}
    operands = {entry: found for entry, found in entries.items() if found}
    if len(operands) < len(entries) or all(each.is_constant for each in operands.values()):
        return
    arithmetic, result = operators_between(entries, y), root.output.like(y.shape)
    for form, is_guess in _integer_forms(arithmetic, operands, result):
        ops = " and ".join(each.op for each in operators_between(operands.values(), form))
        summary = f"{form.dtype} {ops}" if ops else "run on the quantised values" if arithmetic or after else "dropped"
        yield Offer(f"{summary}, without the floats", _selected(form, after), needs_table=True, is_guess=is_guess)


@rule("integer-arg-max", "ARG_MAX ARG_MIN")
def integer_arg_max(model: Model, root: Operator) -> Iterator[Offer]:
    """Dequantising keeps the order of values, and keeps different ones apart."""
    if (x := _in_integers(root.inputs[0])) and x.dtype != "int16" and root.inputs[1].is_constant:
        yield Offer(f"{root.op} of the quantised values", root.again([x, root.inputs[1]], root.output.like()))


@rule("one-cast", "CAST", is_speculative=True)
def one_cast(model: Model, root: Operator) -> Iterator[Offer]:
    """A cast that loses nothing makes no difference to the next."""
    x, y = _before_widening(root.inputs[0]), root.output
    maker = x.producer
    if x.has_type_of(y):
        yield Offer("no cast", x, x.dtype in NARROW)
    elif maker and maker.op in ("ARG_MAX", "ARG_MIN") and y.dtype in ("int32", "int64") and model.readers[x][1:] == []:
        yield Offer(f"{maker.op} to {y.dtype}", maker.again(maker.inputs, y.like(), outputType=y.record.type))
    elif x is not root.inputs[0]:
        yield Offer("one CAST", make("CAST", [x], y.like()), x.dtype in NARROW)


def _arithmetic_operands(value: Tensor) -> list[Tensor]:
    return value.producer.variables if value.producer and value.producer.op in UNARY | BINARY else []


def _selected_from(value: Tensor) -> tuple[Tensor, list[Operator]]:
    """Where a tensor's elements come from, and the operators that select them from there."""
    chain: list[Operator] = []
    while value.producer and is_selecting(value.producer) and len(chain) < _LONGEST_CHAIN:
        chain.insert(0, value.producer)
        value = value.producer.inputs[0]
    return value, chain


def _selected(x: Tensor, chain: list[Operator]) -> Tensor:
    for operator in chain:
        x = operator.again([x, *operator.inputs[1:]], x.like(operator.output.shape))
    return x


def _before_widening(value: Tensor) -> Tensor:
    """The tensor before the casts that keep every value. A wide integer must stay an integer, or it could wrap."""
    while value.producer and value.producer.op == "CAST" and not (x := value.producer.inputs[0]).is_constant:
        is_alike = x.dtype in NARROW or x.dtype.rstrip("123468") == value.dtype.rstrip("123468")
        if not (is_alike and value.dtype in _WIDER.get(x.dtype, ())):
            break
        value = x
    return value


_TYPES = ("int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64")
_WIDER = {narrow: [wide for wide in _TYPES if np.can_cast(narrow, wide)] for narrow in _TYPES}


def _in_integers(value: Tensor) -> Tensor | None:
    """A quantised tensor that stands for the same numbers as a float one."""
    start, chain = _selected_from(value)
    if start.dtype != "float32" or not start.producer:
        return None
    if start.producer.op == "DEQUANTIZE":
        x = start.producer.inputs[0]
        return _selected(x, chain) if x.is_quantised and not (chain and x.is_constant) else None
    x = _before_widening(start)
    if x.dtype not in NARROW or x.quantisation not in (None, (1, 0)):
        return None
    return _selected(x if x.quantisation else _with_unit_scale(x), chain)


def _with_unit_scale(x: Tensor) -> Tensor:
    """Plain integers as a quantised tensor. A model's input must stay as it is, so an operator has to label them.

    Vela takes no RESHAPE of a tensor that has no scale. It takes a TRANSPOSE, and drops one that moves nothing.
    """
    return make("TRANSPOSE", [x, integers(range(len(x.shape)))], _retyped(x, x.dtype, 1, 0))


def _retyped(x: Tensor, dtype: str, scale: float, zero_point: int) -> Tensor:
    """A new tensor of the same shape."""
    result = tensor(dtype, x.shape, (scale, zero_point))
    result.record.shapeSignature = x.record.shapeSignature
    return result


def _integer_forms(
    arithmetic: list[Operator], operands: dict[Tensor, Tensor], y: Tensor
) -> Iterator[tuple[Tensor, bool]]:
    """What the arithmetic may be equal to, the likeliest first, and whether each is only a guess."""
    alike = {entry: _in_type(each, y.dtype) for entry, each in operands.items()}
    if len(arithmetic) == 1:
        yield from ((each, False) for each in _same_operator(arithmetic[0], alike, y))
    x, *others = dict.fromkeys(each for each in operands.values() if not each.is_constant)
    if others or x.shape != y.shape:
        return
    yield (x if x.has_type_of(y) else make("QUANTIZE", [x], y.like())), bool(arithmetic)
    if arithmetic and (x := _in_type(x, y.dtype)).dtype == y.dtype:
        if arithmetic[1:] and (line := _as_line(arithmetic)):
            yield _on_line(x, *line, y), False
        yield from ((make(op, [x], y.like()), True) for op in _WRITTEN_OUT)
        yield from ((make("GELU", [x], y.like(), schema.GeluOptionsT(each)), True) for each in (False, True))


def _in_type(x: Tensor, dtype: str) -> Tensor:
    """The same numbers in the other type of 8 bits, if that is the one wanted."""
    if {x.dtype, dtype} != {"int8", "uint8"} or not x.quantisation or x.is_constant:
        return x
    scale, zero_point = x.quantisation
    return make("QUANTIZE", [x], _retyped(x, dtype, scale, zero_point + (128 if dtype == "uint8" else -128)))


def _as_line(arithmetic: list[Operator]) -> tuple[float, float] | None:
    """The slope and offset of a chain that scales and shifts by single numbers, as the normalising of an image does."""
    slope, offset = 1.0, 0.0
    for operator in arithmetic:
        constants = [each for each in operator.inputs if each.is_constant]
        if len(constants) != 1 or len(numbers := np.unique(constants[0].values)) != 1 or has_activation(operator):
            return None
        number, is_second = float(numbers[0]), operator.inputs[-1].is_constant
        if operator.op == "ADD" or (operator.op == "SUB" and is_second):
            offset += number if operator.op == "ADD" else -number
        elif number > 0 and (operator.op == "MUL" or (operator.op == "DIV" and is_second)):
            factor = number if operator.op == "MUL" else 1 / number
            slope, offset = slope * factor, offset * factor
        else:
            return None
    return (slope, offset) if np.isfinite([slope, offset]).all() else None


def _on_line(x: Tensor, slope: float, offset: float, y: Tensor) -> Tensor:
    """The product takes the slope into its scale, so that only the sum rounds."""
    assert x.quantisation
    factor, term = (_quantised(tensor("float32").like(values=np.array(each)), x, False) for each in (slope, offset))
    scale, zero_point = x.quantisation
    product = _retyped(x, x.dtype, scale * slope, zero_point) if offset else y.like()
    make("MUL", [x, factor], product, schema.MulOptionsT())
    return make("ADD", [product, term], y.like(), schema.AddOptionsT()) if offset else product


def _same_operator(operator: Operator, operands: dict[Tensor, Tensor], y: Tensor) -> Iterator[Tensor]:
    op, inputs, options = operator.op, operator.inputs, copy(operator.options)
    x = operands[operator.variables[0]]
    if op == "SQUARE":
        op, inputs, options = "MUL", inputs * 2, schema.MulOptionsT()
    elif op == "NEG":
        op, inputs, options = "MUL", [*inputs, inputs[0].like(values=np.array(-1))], schema.MulOptionsT()
    elif op == "DIV" and inputs[1].is_constant and inputs[1].values.all():
        inputs = [inputs[0], inputs[1].like(values=1 / inputs[1].values)]
        op, options = "MUL", schema.MulOptionsT(getattr(options, "fusedActivationFunction", 0))
    found = [operands.get(each) or _quantised(each, x, op in ("MAXIMUM", "MINIMUM")) for each in inputs]
    if op in _HAS_INTEGER_FORM and all(each.dtype == y.dtype for each in found):
        yield make(op, found, y.like(), options)


def _quantised(constant: Tensor, x: Tensor, shares_scale: bool) -> Tensor:
    """A float constant in the type of `x`. Its largest magnitude is kept exactly, unless it has to share a scale."""
    values, limits = np.nan_to_num(constant.values.astype(np.float64)), np.iinfo(x.dtype)
    middle, largest = (limits.min + limits.max + 1) // 2, float(np.abs(values).max())
    own = (largest / (limits.max - middle) if largest > np.finfo(np.float16).tiny else 1), middle
    scale, zero_point = x.quantisation if shares_scale and x.quantisation else own
    steps = np.clip(np.rint(values / scale) + zero_point, limits.min, limits.max)
    return tensor(x.dtype, quantisation=(scale, zero_point)).like(values=steps)
