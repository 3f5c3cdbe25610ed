"""What TVM's passes do to Relax operators, as data for matching."""

import re
from itertools import product

from opmap.formats.relax.costs import COSTS
from opmap.graph.rules import Expansion, KernelRules, Rules


def _ops(names: str) -> frozenset[str]:
    return frozenset(f"relax.{name}" for name in names.split())


def _code(text: str, **when: bool) -> Expansion:
    """Steps as `result=operator(operands)`, where a number is one of the replaced operator's operands."""
    steps: list[tuple[str, tuple[int, ...]]] = []
    places: dict[str, int] = {}
    for at, (name, op, taken) in enumerate(re.findall(r"(\w+)=(\w+)\((.*?)\)", text)):
        operands = [int(each) if each.isdigit() else places[each] - at for each in re.findall(r"\w+", taken)]
        steps.append((f"relax.{op}", tuple(operands)))
        places[name] = at
    return Expansion(tuple(steps), tuple((key, str(value)) for key, value in when.items()))


def _normalisation(start: str, scaled: str, centred: str) -> list[Expansion]:
    return [
        _code(f"{start} {scaled * scale} {centred * center}", scale=scale, center=center)
        for scale, center in product((True, False), repeat=2)
    ]


_DIVIDED = "v=add(v) v=sqrt(v) y=divide(y,v)"
_SCALED, _CENTRED = "g=expand_dims(1) y=multiply(y,g)", "b=expand_dims(2) y=add(y,b)"
_BATCH_NORM = (
    # DecomposeOpsForInference
    *_normalisation(f"m=expand_dims(3) y=subtract(0,m) v=expand_dims(4) {_DIVIDED}", _SCALED, _CENTRED),
    # DecomposeOpsForTraining, which also updates the moving mean and variance
    *_normalisation(
        "m=mean(0) v=variance(0) a=multiply(3) b=multiply(m) c=add(a,b) a=multiply(4) b=multiply(v) c=add(a,b) "
        f"m=expand_dims(m) y=subtract(0,m) v=expand_dims(v) {_DIVIDED}",
        _SCALED,
        _CENTRED,
    ),
    _code("y=add(0)"),  # FoldBatchnormToConv2D, once constants are folded
)
_LAYER_NORM = _normalisation(f"m=mean(0) v=variance(0) y=subtract(0,m) {_DIVIDED}", "y=multiply(y,1)", "y=add(y,2)")
# DispatchSortScan, for a GPU
_SCANS = [_code(f"y=reshape(0) y=gpu_{kind}_cumsum(y) y=reshape(y)") for kind in ("2d_continuous", "3d_axis_1")]

_RESHAPES = _ops("reshape flatten nn.batch_flatten squeeze expand_dims")
_CONVOLUTIONS = _ops("nn.conv1d nn.conv2d nn.conv3d nn.conv1d_transpose nn.conv2d_transpose nn.conv3d_transpose")
_NAMES = {
    "astype": "cast",
    "bucketize": "searchsorted",
    "collapse_sum_like": "collapse_sum",
    "collapse_sum_to": "collapse_sum",
    "concat": "concatenate",
    "erf": "fast_erf",
    "exp": "fast_exp",
    "flatten": "reshape",
    "full_like": "full",
    "gather_elements": "gather",
    "multinomial_from_uniform": "parallel_sampling_from_prob get_sample_index",
    "nn.batch_flatten": "reshape",
    "nn.leakyrelu": "leaky_relu",
    "nn.nll_loss": "nll_loss_without_weight",
    "nn.pad": "reflect_pad replicate_pad circular_pad mirror_pad",
    "nn.softmax": "fast_softmax",
    "ones_like": "ones",
    "permute_dims": "transpose NT",
    "tanh": "fast_tanh",
    "to_vdevice": "to_device",
    "zeros_like": "zeros",
}

RULES = Rules(
    macs=COSTS,
    aliases=dict.fromkeys(_RESHAPES, "relax.reshape"),
    volatile=frozenset({"data_layout", "kernel_layout", "out_layout", "layout", "out_dtype", "axis", "axes"}),
    annotations=_ops("hint_on_device builtin.stop_lift_params grad.start_checkpoint grad.end_checkpoint"),
    insertable=_ops("permute_dims layout_transform astype"),
    removable=_ops("reshape layout_transform to_vdevice astype wrap_param"),
    commutative=_ops("add multiply maximum minimum"),
    folds_into_producer={"relax.nn.batch_norm": _CONVOLUTIONS},
    mergeable=_ops("reshape permute_dims layout_transform astype"),
    lowerings={
        "relax.nn.batch_norm": _ops("expand_dims reshape subtract add sqrt divide multiply mean variance"),
        "relax.nn.layer_norm": _ops("mean variance subtract add sqrt divide multiply"),
        "relax.tensor_to_shape": _ops("call_pure_packed"),
    },
    shape_readers=_ops("shape_of"),
    landmarks=_CONVOLUTIONS | _ops("matmul nn.attention nn.attention_bias"),
    kernels=KernelRules(
        silent=frozenset({"fused", "relax", "nn", "image", "vision", "tir", "te", "vm", "builtin", "run", "thrust"}),
        names={f"relax.{op}": tuple(names.split()) for op, names in _NAMES.items()},
        look_alikes=(
            _RESHAPES
            | _ops("broadcast_to permute_dims astype strided_slice concat stack tile repeat nn.pad")
            | _ops("add subtract multiply divide power"),  # all as plain copies: x + 0, x * 1
            _ops("multiply negative square power"),
            _ops("nn.relu maximum"),
            _ops("full full_like ones ones_like zeros zeros_like"),
        ),
        expansions={
            "relax.nn.batch_norm": _BATCH_NORM,
            "relax.nn.layer_norm": tuple(_LAYER_NORM),
            "relax.size": (_code("s=shape_to_tensor() y=prod(s)"),),
            "relax.cumsum": tuple(_SCANS),
        },
        unread={f"relax.{op}_like": 0 for op in ("full", "ones", "zeros", "eye")}
        | {"relax.collapse_sum_like": 1, "relax.size": 0},
    ),
)
