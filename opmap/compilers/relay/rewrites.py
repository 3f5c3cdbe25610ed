"""What TVM's Relay passes can change in a model. Any other difference between two dumps means two builds."""

import re

from opmap.formats.relay.rules import RULES, ops
from opmap.graph import Node, TensorType
from opmap.matching.verification import SCALAR, SIZE, Conversion, KnownRewrites, Rewrite, permutes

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
_DEFAULT_AXES = {
    "-1": ops("nn.softmax nn.log_softmax nn.fast_softmax nn.layer_norm argsort sort topk"),
    "0": ops("concatenate stack split"),
    "1": ops("nn.bias_add nn.batch_norm nn.instance_norm nn.group_norm nn.prelu nn.lrn"),
    "None": ops("sum mean variance prod max min all any argmax argmin cumsum cumprod take"),  # all axes
}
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


def _changes_dtype(cast: Node, operand: TensorType | None) -> bool:
    return operand is not None and cast.attrs.get("dtype", operand.dtype).strip('"') != operand.dtype


def _any_of(kinds: frozenset[str]) -> list[Rewrite]:
    return [Rewrite(ops(op)) for op in kinds]


KNOWN_REWRITES = KnownRewrites(
    is_overhaul=_is_overhaul,
    becomes={
        "divide": [
            Rewrite(ops("multiply"), beside=""),
            Rewrite(ops("rsqrt"), beside="sqrt"),
            Rewrite(ops("multiply rsqrt"), beside="sqrt"),
        ],
        "sqrt": [Rewrite(ops("rsqrt"), beside="divide")],
        "power": [Rewrite(ops(op), beside="") for op in ("multiply", "sqrt", "rsqrt")],
        "qnn.quantize": _any_of(_CONVERSIONS),
        "qnn.dequantize": _any_of(_CONVERSIONS),
        **{  # for Ethos-N
            op: [Rewrite(ops("qnn.conv2d nn.bias_add qnn.requantize")), Rewrite(ops("qnn.requantize"))]
            for op in ("qnn.add", "qnn.mul")
        },
        "nn.softmax": [Rewrite(ops("exp sum divide")), Rewrite(ops("max subtract exp sum divide"))],
        "nn.upsampling": [Rewrite(ops("image.resize2d"))],
        "broadcast_to_like": [Rewrite(ops("broadcast_to"))],
        "collapse_sum_like": [Rewrite(ops("collapse_sum_to"))],
        "slice_like": [Rewrite(ops("strided_slice"))],
        **{op: _any_of(_PRODUCTS - {op}) for op in _PRODUCTS},
        **{op: _any_of(_AVERAGES - {op}) for op in _AVERAGES},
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
        "out_dtype compute_dtype rounding virtual_device"
    )
    | {f"qnn.conv2d:{SCALAR}"},  # CMSIS-NN stores other numbers in its scales
    defaults={"strides": "[1, 1]", "dilation": "[1, 1]", "padding": "[0, 0]", "groups": "1", "pool_size": "?"},
    omitted={"kernel_size": "?", **{f"{op}:axis": axis for axis, kinds in _DEFAULT_AXES.items() for op in kinds}},
    conversions=(
        Conversion(
            "transpose",
            permutes,
            merges_with=ops("transpose layout_transform nn.matmul"),
            absorbed_by=ops("data_layout out_layout layout axis transpose_a transpose_b"),
        ),
        Conversion("cast", _changes_dtype, merges_with=ops("cast cast_like"), absorbed_by=ops("out_dtype")),
    ),
    movable=_ARITHMETIC | _CONVERSIONS | _LAYOUTS | RULES.removable | ops("clip nn.pad"),
)
