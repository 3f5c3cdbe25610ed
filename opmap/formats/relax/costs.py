"""The multiply-accumulates and the roles of Relax's operators."""

from opmap.graph.macs import CallShapes, Costs, attention, convolution, einsum, matmul
from opmap.graph.vocabulary import Shape, integers, word
from opmap.reports.operator_names import base_name


def _weights(call: CallShapes) -> Shape:
    """Relax states no kernel size. Without strides, it is what the window takes off the padded input."""
    if set(integers(call.attrs, "strides")) != {1}:
        raise LookupError
    layout = word(call.attrs, "data_layout", "NC" + "DHW"[5 - len(call.shape(0)) :])
    data = dict(zip(layout, call.shape(0), strict=True))
    result = dict(zip(word(call.attrs, "out_layout", layout), call.shape(), strict=True))
    axes, padding = "DHW"[5 - len(layout) :], integers(call.attrs, "padding")
    sides = zip(axes, padding[: len(axes)], padding[len(axes) :], integers(call.attrs, "dilation"), strict=True)
    sizes = [
        (before + start + end - after) // dilation + 1 if (before := data[axis]) and (after := result[axis]) else None
        for axis, start, end, dilation in sides
    ]
    return (result["C"], data["C"] and data["C"] // integers(call.attrs, "groups", 1)[0], *sizes)


COSTS = Costs(
    (convolution(unshown=_weights), "conv1d conv2d conv3d"),
    (convolution(transposed=True), "conv1dtranspose conv2dtranspose conv3dtranspose"),
    (matmul(), "linear matmul"),
    (attention(keys_axis=1), "attention attentionbias"),
    (einsum, "einsum"),
    ("quantize", "quantize"),
    ("dequantize", "dequantize"),
    ("prologue", "pad"),
    ("activation", "clip relu"),
    ("shape-reader", "shapeof"),
    # Relax's own operators, but for those that call a kernel by name, which can do anything.
    free=r"relax\.(?!.*(?:call_|invoke_|attention|conv\d|matmul|dense|linear|lstm|gru|rnn)).*",
    sizes="padding shape",
    base_name=base_name,
    libraries="dnnl",
)
