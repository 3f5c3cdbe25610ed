"""The multiply-accumulates and the roles of PyTorch's operators."""

from collections.abc import Sequence

from opmap.graph.macs import CallShapes, Costs, attention, convolution, einsum, matmul, recurrent
from opmap.reports.operator_names import base_name

# Libraries of operators whose names say whether they multiply and accumulate, and the words that say so.
_LIBRARIES = r"aten|dim_order_ops|executorch_prim|prims|quant|quantized|quantized_decomposed|torchao|torchvision"
_MULTIPLIES = (
    r"conv(?!ert)|matmul|attention|lstm|gru|rnn|transformer|einsum|affine_grid|cholesky|matrix_(?:exp|power)"
    r"|(?<!upsample_)(?<![a-z])(?:bi|tri)?linear|linalg_(?!\w*norm|diagonal|cross)|cosine_similarity"
    r"|(?:mm|mv|dot|(?<![a-z])(?:[cp]?dist|inner|kron|cov|corrcoef|(?:s?log)?det|p?inverse|solve|svd|qr))(?![a-z])"
)


def _recurrent(call: CallShapes) -> Sequence[int | None]:
    """The matrices of all layers and directions are among the operands. The states have three axes."""
    return recurrent(*(at for at, shape in enumerate(call.inputs) if at and shape and len(shape) == 2))(call)


def _cell(call: CallShapes) -> Sequence[int | None]:
    """The last two matrices are the weights; any before them are states."""
    return recurrent(*[at for at, shape in enumerate(call.inputs) if shape and len(shape) == 2][-2:])(call)


def _addbmm(call: CallShapes) -> Sequence[int | None]:
    return [*call.shape(1), call.shape(2)[-1]]


def _bilinear(call: CallShapes) -> Sequence[int | None]:
    return [*call.shape(), *call.shape(2)[1:]]


COSTS = Costs(
    (convolution(), "conv1d conv2d conv3d convolution torchvision.deform_conv2d"),
    (convolution(), "quantized.conv1d quantized.conv2d quantized.conv2d_relu quantized.conv3d"),
    (convolution(transposed=True), "convtranspose1d convtranspose2d convtranspose3d"),
    (
        matmul(),
        "bmm dot inner linear matmul mm mv vdot quantized.linear quantized.linear_relu quantized.linear_dynamic",
    ),
    (matmul(), "intmm mixedlinear mixedmm scaledmm weightint4packmm weightint4packmmforcpu weightint8packmm"),
    (matmul(left=1), "addmm addmv baddbmm"),
    (_addbmm, "addbmm"),
    (_bilinear, "bilinear"),
    (attention(keys_axis=-2), "scaleddotproductattention scaleddotproductflashattentionforcpu"),
    (einsum, "einsum"),
    (_recurrent, "gru lstm rnnrelu rnntanh"),
    (_cell, "grucell lstmcell rnnrelucell rnntanhcell"),
    ("quantize", "quantizeaffine quantizeperchannel quantizeperchannelgroup quantizepertensor quantizepertoken"),
    ("dequantize", "dequantizeaffine dequantizeperchannel dequantizeperchannelgroup dequantizepertensor"),
    free=rf"(?:{_LIBRARIES})[.:]+(?!\w*(?:{_MULTIPLIES})).*",
    sizes="padding shape",
    base_name=base_name,
    libraries="xnnpack",
)
