"""What TVM's passes do to Relax operators, as data for matching."""

from opmap.formats.relax.costs import COSTS
from opmap.graph.rules import Rules


def ops(names: str) -> frozenset[str]:
    return frozenset(f"relax.{name}" for name in names.split())


RESHAPES = ops("reshape flatten nn.batch_flatten squeeze expand_dims")
_CONVOLUTIONS = ops("nn.conv1d nn.conv2d nn.conv3d nn.conv1d_transpose nn.conv2d_transpose nn.conv3d_transpose")

RULES = Rules(
    macs=COSTS,
    aliases=dict.fromkeys(RESHAPES, "relax.reshape"),
    volatile=frozenset({"data_layout", "kernel_layout", "out_layout", "layout", "out_dtype", "axis", "axes"}),
    annotations=ops("hint_on_device builtin.stop_lift_params grad.start_checkpoint grad.end_checkpoint"),
    insertable=ops("permute_dims layout_transform astype"),
    removable=ops("reshape layout_transform to_vdevice astype wrap_param"),
    commutative=ops("add multiply maximum minimum"),
    folds_into_producer={"relax.nn.batch_norm": _CONVOLUTIONS},
    mergeable=ops("reshape permute_dims layout_transform astype"),
    lowerings={
        "relax.nn.batch_norm": ops("expand_dims reshape subtract add sqrt divide multiply mean variance"),
        "relax.nn.layer_norm": ops("mean variance subtract add sqrt divide multiply"),
        "relax.tensor_to_shape": ops("call_pure_packed"),
    },
    shape_readers=ops("shape_of"),
    landmarks=_CONVOLUTIONS | ops("matmul nn.attention nn.attention_bias"),
)
