"""What ONNX Runtime's optimisers do to a graph before its providers choose their nodes."""

from opmap.formats.onnx.costs import COSTS
from opmap.graph.rules import Rules


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


_CONVOLUTIONS = _set("Conv FusedConv")
_PRODUCTS = _set("Gemm FusedGemm FusedMatMul MatMul")

RULES = Rules(
    macs=COSTS,
    annotations=_set("Cast CastLike Dropout Identity"),
    insertable=_set("Cast DequantizeLinear Identity QuantizeLinear Reshape Squeeze Transpose Unsqueeze"),
    removable=_set("Cast Dropout Expand Identity Slice"),
    folds_into_consumer={
        "MatMul": _set("Gemm"),
        "Pad": _CONVOLUTIONS | _set("AveragePool MaxPool"),
        "Relu": _set("Clip QuantizeLinear"),
        "Clip": _set("QuantizeLinear"),
        "Not": _set("Where"),
        "Reshape": _set("Reshape"),
        "Transpose": _PRODUCTS | _set("Transpose"),
    },
    folds_into_producer={
        "Add": _CONVOLUTIONS | _set("Gemm"),
        "BatchNormalization": _CONVOLUTIONS | _set("Gemm"),
        "Mul": _CONVOLUTIONS,
        "Sum": _set("Gemm"),
        "Transpose": _set("Gemm"),
    },
    shape_readers=_set("Shape"),
    random=_set("Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike"),
)
