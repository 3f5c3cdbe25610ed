"""The multiply-accumulates and the roles of ONNX's operators."""

from opmap.graph.macs import Costs, convolution, einsum, matmul, recurrent

COSTS = Costs(
    (convolution(), "Conv ConvInteger DeformConv FusedConv"),
    (convolution(weight=3), "QLinearConv"),
    (convolution(transposed=True), "ConvTranspose"),
    (matmul(), "FusedGemm FusedMatMul Gemm MatMul MatMulInteger MatMulNBits QGemm QLinearMatMul"),
    (einsum, "Einsum"),
    (recurrent(1, 2), "GRU LSTM RNN"),
    ("quantize", "QuantizeLinear"),
    ("dequantize", "DequantizeLinear"),
    ("prologue", "Cast CastLike Pad"),
    ("activation", "Clip Relu"),
    sizes="pads shape",
    libraries="dnnl xnnpack",
)
