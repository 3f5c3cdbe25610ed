"""The TFLite operators that Vela can offload, and what its two cores call them."""

from opmap.formats.tflite import computes_floats
from opmap.graph import Node

# Those that any release from 3.0 to 5.2 offloads, folds or merges, for any Ethos-U.
KNOWN = frozenset(
    """ABS ADD ARG_MAX ASSIGN_VARIABLE AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND CAST CONCATENATION CONV_2D
    DEPTHWISE_CONV_2D DIV ELU EQUAL EXP EXPAND_DIMS FULLY_CONNECTED GATHER GELU GREATER GREATER_EQUAL HARD_SWISH
    LEAKY_RELU LESS LESS_EQUAL LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC MAXIMUM MAX_POOL_2D MEAN MINIMUM
    MIRROR_PAD MUL NEG NOT_EQUAL PACK PAD PADV2 PRELU QUANTIZE READ_VARIABLE REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN
    RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 RSQRT SCATTER_ND
    SELECT SELECT_V2 SHAPE SLICE SOFTMAX SPACE_TO_BATCH_ND SPLIT SPLIT_V SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB
    SUM TANH TILE TRANSPOSE TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM UNPACK VAR_HANDLE""".split()  # noqa: SIM905
)
# Any other name of Vela's is TFLite's own, but for case and underscores.
_OTHER_NAMES = """All:REDUCE_ALL Any:REDUCE_ANY AvgPool:AVERAGE_POOL_2D Concat:CONCATENATION ConcatTFLite:CONCATENATION
    Conv2DBackpropInput:TRANSPOSE_CONV Conv2DBias:CONV_2D DepthwiseConv2DBias:DEPTHWISE_CONV_2D GatherV2:GATHER
    Max:REDUCE_MAX MaxPool:MAX_POOL_2D Min:REDUCE_MIN ReduceSum:SUM Sigmoid:LOGISTIC TransposeConv2D:TRANSPOSE_CONV
    Variable:VAR_HANDLE VariableRead:READ_VARIABLE VariableWrite:ASSIGN_VARIABLE"""
_NAMES = {op.replace("_", ""): op for op in KNOWN} | {
    name.upper(): op for name, op in (pair.split(":") for pair in _OTHER_NAMES.split())
}


def tflite_name(name: str) -> str | None:
    """One of `KNOWN`, for its name in any of Vela's records."""
    return _NAMES.get(name.replace("_", "").upper())


def impossible(operator: Node) -> str | None:
    """Why an operator cannot be in a region."""
    if computes_floats(operator):
        return "the Ethos-U computes no floating point"
    return None if operator.op in KNOWN else "no Vela up to 5.2 offloads its kind"
