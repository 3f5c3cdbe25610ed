"""The multiply-accumulates and the roles of Relax's operators."""

from opmap.graph.macs import Costs, attention, convolution, einsum, matmul

COSTS = Costs(
    (convolution(), "conv1d conv2d conv3d"),
    (convolution(transposed=True), "conv1dtranspose conv2dtranspose conv3dtranspose"),
    (matmul(), "linear matmul"),
    (attention(keys_axis=1), "attention attentionbias"),
    (einsum, "einsum"),
    ("quantize", "quantize"),
    ("dequantize", "dequantize"),
    ("prologue", "pad"),
    ("activation", "clip relu"),
    sizes="padding shape",
    libraries="dnnl",
)
