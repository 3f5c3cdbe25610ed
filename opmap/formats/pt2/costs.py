"""The multiply-accumulates and the roles of PyTorch's operators."""

from opmap.graph.macs import Costs, attention, convolution, einsum, matmul

COSTS = Costs(
    (convolution(), "conv1d conv2d conv3d convolution"),
    (convolution(transposed=True), "convtranspose1d convtranspose2d convtranspose3d"),
    (matmul(), "bmm dot linear matmul mm mv"),
    (matmul(left=1), "addmm addmv baddbmm"),
    (attention(keys_axis=-2), "scaleddotproductattention"),
    (einsum, "einsum"),
    ("quantize", "quantizeaffine quantizeperchannel quantizeperchannelgroup quantizepertensor quantizepertoken"),
    ("dequantize", "dequantizeaffine dequantizeperchannel dequantizeperchannelgroup dequantizepertensor"),
    sizes="padding shape",
    libraries="xnnpack",
)
