"""Kinds of TFLite operators, by how each element of the result depends on the operands."""

from opmap.formats.tflite.fixing.tensors import Operator, Tensor
from opmap.formats.tflite.variants.cutting import listed
from opmap.graph.vocabulary import name_set

CONVERSIONS = name_set("CAST DEQUANTIZE QUANTIZE")
BINARY = name_set("ADD DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM MUL POW PRELU SQUARED_DIFFERENCE SUB")
UNARY = name_set("""ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC NEG RELU RELU6 RELU_0_TO_1
    RELU_N1_TO_1 ROUND RSQRT SIGN SIN SQRT SQUARE TANH""")
# LiteRT may run these on quantised data, but a microcontroller's runtime need not, and NPUs seldom take them.
ONLY_FLOAT = name_set("CEIL COS DIV FLOOR FLOOR_DIV FLOOR_MOD NEG POW ROUND SIGN SIN SQRT SQUARE")
ELEMENTWISE = CONVERSIONS | BINARY | UNARY
ROW_WISE = name_set("L2_NORMALIZATION LOG_SOFTMAX SOFTMAX")  # each row along the last axis is computed from that row
REDUCTIONS = name_set("ARG_MAX ARG_MIN MEAN REDUCE_MAX REDUCE_MIN SUM")
# Each element of the result is zero, or one of the first operand's, chosen by position or by order. It thus makes no
# difference whether the data is quantised or dequantised before such an operator or after it.
SELECTING = name_set("""DEPTH_TO_SPACE EXPAND_DIMS MAX_POOL_2D MIRROR_PAD PAD REDUCE_MAX REDUCE_MIN RESHAPE
    RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SLICE SPACE_TO_DEPTH SQUEEZE STRIDED_SLICE TILE TRANSPOSE""")


def has_activation(operator: Operator) -> bool:
    return bool(getattr(operator.options, "fusedActivationFunction", 0))


def is_selecting(operator: Operator) -> bool:
    return operator.op in SELECTING and operator.variables == operator.inputs[:1] and not has_activation(operator)


def reduced_axes(operator: Operator) -> list[int]:
    """Those of a reduction, in order; none if they are not constant."""
    x, axes = operator.inputs
    return sorted({int(axis) % len(x.shape) for axis in axes.values.flat}) if axes.is_constant and x.shape else []


def is_plain(tensor: Tensor) -> bool:
    """Whether the rules can reason about it: dense numbers with at most one scale, and no open size but the batch."""
    is_number = tensor.dtype in ("bool", "float16", "float32", "float64") or tensor.dtype in _INTEGERS
    is_dense = not (tensor.record.sparsity or tensor.record.isVariable or getattr(tensor.record, "externalBuffer", 0))
    is_sized = tensor.open_axes in ([], [0]) and min(tensor.shape, default=1) > 0
    scales = listed(tensor.record.quantization and tensor.record.quantization.scale)
    return is_number and is_dense and is_sized and len(scales) <= 1


_INTEGERS = name_set("int8 int16 int32 int64 uint8 uint16 uint32")
