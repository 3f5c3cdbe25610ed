"""What Relay's partitioning pipelines do to operators."""

from opmap.formats.relay.costs import COSTS
from opmap.graph.rules import Rules


def ops(names: str) -> frozenset[str]:
    return frozenset(names.split())


_ARITHMETIC = ops("add subtract multiply divide negative sqrt rsqrt expand_dims reshape layout_transform cast")
_NORMALISING = _ARITHMETIC | ops("mean variance sum power maximum transpose")
_WEIGHTED = ops("nn.conv1d nn.conv2d nn.conv3d nn.conv2d_transpose nn.dense nn.matmul qnn.conv2d qnn.dense")
_POOLS = ops("nn.avg_pool1d nn.avg_pool2d nn.avg_pool3d nn.max_pool1d nn.max_pool2d nn.max_pool3d qnn.avg_pool2d")
# FakeQuantizationToInteger turns each of these, between conversions from and to integers, into one quantised operator.
_QUANTISED = {
    **{
        f"qnn.{op}": f"nn.{op}"
        for op in ops("conv2d dense conv2d_transpose batch_matmul avg_pool2d leaky_relu softmax")
    },
    **{f"qnn.{op}": op for op in ops("add subtract concatenate sigmoid tanh erf exp log sqrt rsqrt abs")},
    "qnn.mul": "multiply",
}

RULES = Rules(
    macs=COSTS,
    aliases={
        "nn.bias_add": "add",
        **dict.fromkeys(("nn.batch_flatten", "squeeze", "expand_dims", "reshape_like", "dyn.reshape"), "reshape"),
        **{f"fast_{op}": op for op in ("erf", "exp", "tanh")},
        **_QUANTISED,
        "maximum": "nn.relu",  # on integers, against the zero point
        "nn.fast_softmax": "nn.softmax",
        "nn.contrib_conv2d_NCHWc": "nn.conv2d",
        "nn.contrib_depthwise_conv2d_NCHWc": "nn.conv2d",
        "nn.contrib_dense_pack": "nn.dense",
        **{f"dyn.{op}": op for op in ("broadcast_to", "full", "image.resize2d", "nn.pad", "strided_slice", "tile")},
    },
    volatile=ops(
        "axis axes data_layout kernel_layout out_layout layout padding pad_width newshape num_newaxis begin end "
        "out_dtype channels units kernel_size count_include_pad virtual_device"
    ),
    annotations=ops(
        "on_device device_copy annotation.compiler_begin annotation.compiler_end annotation.stop_fusion "
        "annotation.cast_hint annotation.checkpoint"
    ),
    insertable=ops("layout_transform reshape expand_dims squeeze transpose cast copy device_copy"),
    removable=ops("nn.dropout copy cast reshape squeeze expand_dims nn.batch_flatten transpose layout_transform"),
    commutative=ops("add multiply maximum minimum logical_and logical_or equal not_equal"),
    folds_into_consumer={"nn.pad": _WEIGHTED | _POOLS, "qnn.dequantize": _POOLS.union(_QUANTISED)},
    folds_into_producer={
        "nn.batch_norm": _WEIGHTED,
        "multiply": _WEIGHTED,
        "qnn.quantize": _POOLS.union(_QUANTISED.values()),
    },
    mergeable=ops("reshape transpose layout_transform cast clip add multiply"),
    lowerings={
        "nn.batch_norm": _ARITHMETIC,
        **dict.fromkeys(("nn.layer_norm", "nn.instance_norm", "nn.group_norm", "nn.l2_normalize"), _NORMALISING),
    },
    landmarks=_WEIGHTED | _POOLS | ops("nn.batch_matmul nn.softmax"),
    shape_readers=ops("shape_of ndarray_size zeros_like ones_like"),
)
