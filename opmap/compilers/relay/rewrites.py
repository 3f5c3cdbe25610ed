"""What TVM's Relay passes can change in a model. Any other difference between two dumps means two builds."""

import re

from opmap.formats.relay.rules import ops
from opmap.graph import Node
from opmap.matching.verification import SCALAR, SIZE, KnownRewrites

# Any other is a vendor's, or is made by a pass that lowers, quantises or sparsifies the model.
_PLAIN = re.compile(
    r"(?!fixed_point_|(?:left|right)_shift)(?:(?:nn|qnn|image|vision)\.)?(?!contrib_|sparse_|simulated_)\w+"
)
_PRODUCTS = ops("nn.conv2d nn.dense nn.matmul nn.batch_matmul")
_SPLITTERS = ops("split strided_slice take")
_LAYOUTS = ops("layout_transform transpose reshape") | _SPLITTERS
_ARITHMETIC = ops("add subtract multiply divide power nn.bias_add")
_CONVERSIONS = ops("qnn.quantize qnn.dequantize qnn.requantize")
_AVERAGES = ops("mean nn.avg_pool2d nn.global_avg_pool2d nn.adaptive_avg_pool2d")
_ATROUS = ops("nn.space_to_batch_nd nn.batch_to_space_nd")  # FlattenAtrousConv makes a dilation of them
_WHOLE_RANGES = {("-128f", "127f"), ("0f", "255f"), ("-32768f", "32767f"), ("0f", "65535f")}


def _is_overhaul(old: set[str], new: set[str]) -> bool:
    is_canonicalised = "cast" in new and any(op.startswith("qnn.") for op in old)
    is_combined = bool(old & _PRODUCTS and new & _SPLITTERS)  # by CombineParallelConv2D and its like
    is_padded = "nn.pad" in new and "strided_slice" in new  # by Legalize, to whole blocks of channels
    is_quantised = new >= {"round", "clip", "cast"}
    is_foreign = not all(map(_PLAIN.fullmatch, old | new))
    return is_canonicalised or is_combined or is_padded or is_quantised or is_foreign


def _can_vanish(node: Node, neighbours: set[str]) -> bool:
    if node.op in _ARITHMETIC:  # with a constant that is neutral, or can be merged into another
        return "" in neighbours
    if node.op == "clip":
        return (
            bool(neighbours & {"clip", "cast"}) or (node.attrs.get("a_min"), node.attrs.get("a_max")) in _WHOLE_RANGES
        )
    if node.op == "nn.pad":
        return bool(neighbours & _PRODUCTS) and not re.search("[1-9]", node.attrs.get("pad_width", ""))
    is_single = node.op == "concatenate" and len(node.operands) == 1
    return is_single or node.op in _CONVERSIONS | _ATROUS or node.op.endswith(("_like", "broadcast_to", "batch_norm"))


KNOWN_REWRITES = KnownRewrites(
    is_overhaul=_is_overhaul,
    becomes={
        "divide": ops("multiply rsqrt"),
        "sqrt": ops("rsqrt"),
        "power": ops("multiply sqrt rsqrt"),
        "qnn.quantize": _CONVERSIONS,
        "qnn.dequantize": _CONVERSIONS,
        **dict.fromkeys(("qnn.add", "qnn.mul"), ops("qnn.conv2d nn.bias_add qnn.requantize")),  # for Ethos-N
        "nn.softmax": ops("max subtract exp sum divide"),
        "nn.upsampling": ops("image.resize2d"),
        "broadcast_to_like": ops("broadcast_to"),
        "collapse_sum_like": ops("collapse_sum_to"),
        "slice_like": ops("strided_slice"),
        **{op: _PRODUCTS - {op} for op in _PRODUCTS},
        **{op: _AVERAGES - {op} for op in _AVERAGES},
    },
    can_vanish=_can_vanish,
    changed_with={
        **dict.fromkeys(
            ("axis", "axes", "begin", "end", "strided_slice:strides", "pad_width", "reps", "shape"), _LAYOUTS
        ),
        **dict.fromkeys(("indices_or_sections", "exclude", "keepdims", "transpose_a", "transpose_b"), _LAYOUTS),
        **dict.fromkeys(("channels", "units", "groups", SIZE), ops("layout_transform nn.pad") | _SPLITTERS | _ATROUS),
        **dict.fromkeys(("a_min", "a_max"), ops("clip cast") | _CONVERSIONS),
        "padding": _ATROUS,
        "dilation": _ATROUS,
        "dtype": ops("cast"),
        SCALAR: _ARITHMETIC | _CONVERSIONS | ops("nn.batch_norm cast"),
    },
    unchecked=ops(
        "data_layout kernel_layout out_layout layout src_layout dst_layout weight_layout newshape num_newaxis "
        "out_dtype compute_dtype rounding kernel_size virtual_device"
    )
    | {f"qnn.conv2d:{SCALAR}"},  # CMSIS-NN stores other numbers in its scales
    defaults={"strides": "[1, 1]", "dilation": "[1, 1]", "padding": "[0, 0]", "groups": "1", "pool_size": "?"},
)
