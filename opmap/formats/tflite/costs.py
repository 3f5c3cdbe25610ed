"""The multiply-accumulates and the roles of TFLite's operators."""

from opmap.graph.macs import Costs, convolution, fully_connected, matmul, recurrent

COSTS = Costs(
    (convolution(channels_last=True), "CONV_2D CONV_3D DEPTHWISE_CONV_2D"),
    (convolution(data=2, transposed=True, channels_last=True), "TRANSPOSE_CONV CONV_3D_TRANSPOSE"),
    (matmul(), "BATCH_MATMUL"),
    (fully_connected, "FULLY_CONNECTED"),
    (recurrent(1, 2), "RNN SVDF UNIDIRECTIONAL_SEQUENCE_RNN"),
    (recurrent(*range(1, 9), 16), "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM"),
    ("quantize", "QUANTIZE"),
    ("dequantize", "DEQUANTIZE"),
    sizes="new_shape padding",
    libraries="xnnpack",
)
