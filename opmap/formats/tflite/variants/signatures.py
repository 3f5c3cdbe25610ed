"""What TFLite's schema leaves to its kernels: the meaning of each operand, and the range of some results."""

from opmap.formats.operation import ElementType, OperandRole

TYPES = (
    ElementType("int8", "int8", "int32"),
    ElementType("int16", "int8", "int64"),
    ElementType("uint8", "uint8", "int32"),
    ElementType("float32"),
    ElementType("int32"),
)
# The kernels fix the scale and zero point of these operators' results.
SPANS = {
    "L2_NORMALIZATION": (-1.0, 1.0),
    "LOG_SOFTMAX": (-16.0, 0.0),
    "LOGISTIC": (0.0, 1.0),
    "SOFTMAX": (0.0, 1.0),
    "TANH": (-1.0, 1.0),
}

_OPERANDS = {
    "ARG_MAX ARG_MIN CUMSUM EXPAND_DIMS": "input axis",
    "BATCH_TO_SPACE_ND": "input block_shape crops",
    "BROADCAST_TO RESHAPE": "input shape",
    "CONV_2D CONV_3D DEPTHWISE_CONV_2D FULLY_CONNECTED": "input weights bias",
    "CONV_3D_TRANSPOSE TRANSPOSE_CONV": "output_shape weights input bias",
    "DYNAMIC_UPDATE_SLICE": "input update indices",
    "EMBEDDING_LOOKUP": "indices input",
    "FILL": "shape input",
    "GATHER GATHER_ND SEGMENT_SUM": "input indices",
    "MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD REVERSE_V2 SUM": "input axes",
    "MIRROR_PAD PAD PADV2": "input paddings constant_values",
    "ONE_HOT": "indices depth on_value off_value",
    "PRELU": "input alpha",
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR": "input size",
    "RFFT2D": "input fft_length",
    "SCATTER_ND": "indices input shape",
    "SELECT SELECT_V2": "condition input1 input2",
    "SLICE": "input begin extent",
    "SPACE_TO_BATCH_ND": "input block_shape paddings",
    "SPLIT": "axis input",
    "SPLIT_V": "input size_splits axis",
    "STRIDED_SLICE": "input begin end strides",
    "SVDF": "input weights time_weights bias state",
    "TILE": "input multiples",
    "TOPK_V2": "input k",
    "TRANSPOSE": "input perm",
}
_NAMES = {op: names.split() for ops, names in _OPERANDS.items() for op in ops.split()}
_PARAMETERS = """axes axis begin block_shape crops depth end extent fft_length k multiples output_shape paddings perm
shape size size_splits strides"""
_ROLES: dict[str, OperandRole] = {"weights": "weights", "time_weights": "weights", "bias": "bias", "indices": "indices"}
_ROLES.update(dict.fromkeys(_PARAMETERS.split(), "parameter"))


def describe_input(op: str, position: int, inputs: int) -> tuple[str, OperandRole]:
    """The name and the role of one of an operator's inputs."""
    names = _NAMES.get(op, ["input"] if inputs == 1 else [])
    name = names[position] if position < len(names) else f"input{position + 1}"
    return name, _ROLES.get(name, "data")
