"""The multiply-accumulates and the roles of Relay's operators."""

from opmap.graph.macs import Costs, convolution, einsum, matmul

COSTS = Costs(
    (convolution(), "conv1d conv2d conv3d contribconv2dnchwc contribdepthwiseconv2dnchwc"),
    (convolution(weight=2), "deformableconv2d"),
    (convolution(transposed=True), "conv1dtranspose conv2dtranspose conv3dtranspose"),
    (matmul(), "batchmatmul contribdensepack dense matmul"),
    (einsum, "einsum"),
    ("quantize", "quantize"),
    ("dequantize", "dequantize"),
    ("prologue", "cast castlike pad"),
    ("epilogue", "biasadd requantize"),
    ("activation", "clip relu"),
    sizes="a_max a_min channels newshape padding shape units",
    libraries="arm_compute_lib cmsis-nn dnnl",
)
