"""The multiply-accumulates and the roles of TFLite's operators."""

from collections.abc import Sequence

from opmap.formats.tflite.schema import OPERATORS
from opmap.graph.macs import CallShapes, Costs, convolution, fully_connected, matmul, recurrent
from opmap.graph.vocabulary import integers

# Builtin operators that have no formula below, and may multiply and accumulate.
_UNCOUNTED = "CALL CUSTOM DELEGATE EMBEDDING_LOOKUP_SPARSE LSH_PROJECTION STABLEHLO_CUSTOM_CALL"
# The custom operators that come with LiteRT, with TFLite Micro's audio front end and with MediaPipe.
_FREE_CUSTOM = (
    r"TFLite_Detection_PostProcess|AudioMicrofrontend|AudioSpectrogram|Mfcc|CIRCULAR_BUFFER|MaxPoolingWithArgmax2D"
    r"|MaxUnpooling2D|Signal(?:Delay|Energy|FftAutoScale|FilterBank\w*|Framer|Irfft|OverlapAdd|PCAN|Rfft|Stacker|Window)"
)


def _dot_general(call: CallShapes) -> Sequence[int | None]:
    if "lhs_contracting_dimensions" not in call.attrs:
        raise LookupError
    return [*call.shape(), *(call.shape(0)[axis] for axis in integers(call.attrs, "lhs_contracting_dimensions"))]


def _general_convolution(call: CallShapes) -> Sequence[int | None]:
    """Each element of the result sums over one filter."""
    if not call.attrs:
        raise LookupError
    (filters,) = integers(call.attrs, "kernel_output_feature_dimension", 0)
    return [*call.shape(), *(size for axis, size in enumerate(call.shape(1)) if axis != filters)]


COSTS = Costs(
    (convolution(channels_last=True), "CONV_2D CONV_3D DEPTHWISE_CONV_2D"),
    (convolution(data=2, transposed=True, channels_last=True), "TRANSPOSE_CONV CONV_3D_TRANSPOSE"),
    (matmul(), "BATCH_MATMUL"),
    (_dot_general, "STABLEHLO_DOT_GENERAL"),
    (_general_convolution, "STABLEHLO_CONVOLUTION"),
    (fully_connected, "FULLY_CONNECTED"),
    (recurrent(1, 2), "RNN SVDF UNIDIRECTIONAL_SEQUENCE_RNN"),
    (recurrent(*range(1, 9), 16), "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM"),
    (recurrent(1, 2, 5, 6), "BIDIRECTIONAL_SEQUENCE_RNN"),
    (recurrent(*range(1, 9), 16, *range(18, 26), 33), "BIDIRECTIONAL_SEQUENCE_LSTM"),
    ("quantize", "QUANTIZE"),
    ("dequantize", "DEQUANTIZE"),
    ("shape-reader", "SHAPE"),
    free="|".join([*(op for op in OPERATORS if op not in _UNCOUNTED.split()), _FREE_CUSTOM]),
    sizes="new_shape padding",
    libraries="xnnpack",
)
