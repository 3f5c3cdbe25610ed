"""The rewrites of ONNX Runtime's optimiser, as the source operators that each type of kernel can stand for."""

import re
from functools import cache
from typing import NamedTuple

from opmap.formats.onnx import is_standard
from opmap.graph.vocabulary import name_set

RESHAPES = name_set("Flatten Reshape Squeeze Unsqueeze")
QUANTISERS = name_set("DequantizeLinear QuantizeLinear")
# Operators that only lay out or convert their first operand. The optimiser moves, merges and cancels them freely.
CONVERSIONS = RESHAPES | QUANTISERS | name_set("Cast CastLike Transpose")
# Kernels that the optimiser adds around others. A Gather puts a shape's sizes, or channels, in another order.
HELPERS = (CONVERSIONS - {"Flatten"}) | name_set(
    "Gather Identity MemcpyFromHost MemcpyToHost ReorderInput ReorderOutput"
)
ACTIVATIONS = name_set(
    """Clip Elu HardSigmoid HardSwish LeakyRelu ParametricSoftplus Relu ScaledTanh Selu Sigmoid Softplus Softsign Tanh
    ThresholdedRelu"""
)


class Fusion(NamedTuple):
    """A kernel holds at least one of the `core` operators, and any of the `others`."""

    core: frozenset[str]
    others: frozenset[str] = frozenset()


_ACTIVATIONS, _RESHAPES = " ".join(ACTIVATIONS), " ".join(RESHAPES)
_FUSIONS = {
    kernel: Fusion(name_set(core) | {kernel}, name_set(others))
    for kernels, core, others in (
        # In the blocked layout, a normalisation or a scale by itself becomes a depthwise convolution.
        ("Conv FusedConv NhwcConv NhwcFusedConv", "BatchNormalization Conv Mul", f"Add Pad Sum {_ACTIVATIONS}"),
        ("FusedGemm Gemm", "Gemm MatMul", f"Add BatchNormalization Sum Transpose {_ACTIVATIONS}"),
        ("FusedMatMul FusedMatMulActivation", "FusedMatMul MatMul", "Div Mul Softmax Transpose"),
        ("DynamicQuantizeMatMul MatMulIntegerToFloat", "MatMul MatMulInteger", "Add Cast DynamicQuantizeLinear Mul"),
        ("MatMulNBits", "Gemm MatMul", "Add Cast Reshape Transpose"),
        ("QGemm", "Gemm MatMul", "Add Clip Relu"),
        ("AveragePool", "", "Pad"),
        ("MaxPool NhwcMaxPool", "MaxPool", "Pad"),
        ("BiasGelu FastGelu Gelu", "BiasGelu Erf FastGelu Gelu Tanh", "Add Cast Div Mul Pow"),
        ("QuickGelu", "Sigmoid Swish", "Mul"),
        (
            "LayerNormalization SimplifiedLayerNormalization SkipLayerNormalization SkipSimplifiedLayerNormalization",
            "LayerNormalization ReduceMean RMSNormalization SimplifiedLayerNormalization",
            "Add Cast Div Mul Pow Reciprocal Sqrt Sub",
        ),
        ("BiasSoftmax", "Softmax", "Add"),
        ("BiasDropout", "Dropout", "Add"),
        ("Clip", "", "Relu"),
        ("QuantizeLinear", "", "Clip Relu"),
        ("Div", "", "Mul"),
        ("Where", "", "Not"),
        ("LabelEncoder", "", "LabelEncoder"),
        ("Max", "Relu", ""),
        ("Cast", "CastLike", ""),
        ("Upsample", "Resize", ""),
        ("Split", "Gather Slice", ""),
        ("Slice", "Gather", "Range"),
        ("SpaceToDepth", "Concat", "Slice"),
        ("Reshape", f"Transpose {_RESHAPES}", ""),
    )
    for kernel in kernels.split()
}


@cache
def fusion(kernel: str) -> Fusion | None:
    """None for a kernel such as Attention, which stands for many patterns, and for one that is not known."""
    if kernel in _FUSIONS:
        return _FUSIONS[kernel]
    if kernel.startswith("QLinear") and is_standard(plain(kernel)):
        return Fusion(frozenset((kernel, plain(kernel))), frozenset(("Clip", "Pad", "Relu")))
    if kernel.startswith(("DmlFused", "Fused")) and is_standard(plain(kernel)):  # an operator with an activation
        found = _FUSIONS.get(plain(kernel), Fusion(frozenset([plain(kernel)])))
        return Fusion(found.core | {kernel}, found.others | ACTIVATIONS)
    if kernel in HELPERS or (kernel != "Attention" and is_standard(kernel)):
        return Fusion(frozenset([kernel]))
    return None


@cache
def plain(kernel: str) -> str:
    """The standard operator of which a kernel is a fused, quantised or channels-last form."""
    return "Resize" if kernel == "Upsample" else re.sub(r"^(?:Dml|Nhwc)?(?:Fused|QLinear|Q(?=Gemm))?", "", kernel)


def performs(kernel: str, op: str) -> bool:
    """Whether a kernel does the work of such an operator on the same operands, whatever else it has absorbed."""
    return op in (kernel, plain(kernel)) or (op, plain(kernel)) == ("MatMul", "Gemm")


def may_hold(kernel: str, op: str) -> bool:
    """Whether a kernel of one type can have a source operator of another among its members.

    Any kernel can work on quantised values in place of the operators that convert them.
    """
    found = fusion(kernel)
    return not found or op in found.core or op in found.others or op in QUANTISERS
