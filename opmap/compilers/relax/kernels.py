"""How TVM names its kernels, and what its passes decompose operators into."""

import re
from itertools import product

from opmap.formats.relax.rules import RESHAPES, ops
from opmap.matching.kernels.words import Expansion, KernelRules


def _code(text: str, **when: bool) -> Expansion:
    """Steps as `result=operator(operands)`, where a number is one of the replaced operator's operands."""
    steps = [(y, f"relax.{op}", re.findall(r"\w+", xs)) for y, op, xs in re.findall(r"(\w+)=(\w+)\((.*?)\)", text)]
    return Expansion(steps, [(key, str(value)) for key, value in when.items()])


def _normalisation(start: str, scaled: str, centred: str) -> list[Expansion]:
    return [
        _code(f"{start} {scaled * scale} {centred * center}", scale=scale, center=center)
        for scale, center in product((True, False), repeat=2)
    ]


_DIVIDED = "v=add(v) v=sqrt(v) y=divide(y,v)"
_SCALED, _CENTRED = "g=expand_dims(1) y=multiply(y,g)", "b=expand_dims(2) y=add(y,b)"
_BATCH_NORM = [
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
]
_LAYER_NORM = _normalisation(f"m=mean(0) v=variance(0) y=subtract(0,m) {_DIVIDED}", "y=multiply(y,1)", "y=add(y,2)")
# DispatchSortScan, for a GPU
_SCANS = [_code(f"y=reshape(0) y=gpu_{kind}_cumsum(y) y=reshape(y)") for kind in ("2d_continuous", "3d_axis_1")]

_OPERATORS = ops(
    "abs acos acosh add arange argmax argmin argsort asin asinh astype atan atan2 atanh bitwise_and bitwise_not "
    "bitwise_or bitwise_xor broadcast_to bucketize ceil clip collapse_sum_like collapse_sum_to concat cos cosh cumprod "
    "cumsum dequantize divide dynamic_strided_slice einsum equal erf exp expand_dims eye eye_like flatten flip floor "
    "floor_divide floor_mod full full_like gather_elements gather_nd greater greater_equal hint_on_device index_put "
    "index_tensor isfinite isinf isnan layout_transform left_shift less less_equal log log_add_exp logical_and "
    "logical_not logical_or logical_xor matmul max maximum mean median meshgrid min minimum mod multiply negative "
    "not_equal one_hot ones ones_like outer permute_dims power prod quantize repeat reshape right_shift round rsqrt "
    "scatter_elements scatter_nd sigmoid sign sin sinh slice_scatter sort split sqrt square squeeze stack std "
    "strided_slice subtract sum take tan tanh tile to_vdevice topk tril triu trunc variance where zeros zeros_like "
    "image.grid_sample image.resize2d nn.attention nn.attention_bias nn.batch_flatten nn.batch_norm nn.dropout nn.gelu "
    "nn.gelu_tanh nn.group_norm nn.instance_norm nn.layer_norm nn.leakyrelu nn.log_softmax nn.pad nn.prelu nn.relu "
    "nn.relu6 nn.rms_norm nn.selu nn.silu nn.softmax nn.softplus"
).union(
    *(ops(f"nn.conv{n}d nn.conv{n}d_transpose nn.max_pool{n}d nn.avg_pool{n}d nn.adaptive_avg_pool{n}d") for n in "123")
)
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

KERNEL_RULES = KernelRules(
    operators=_OPERATORS,
    silent=frozenset({"fused", "relax", "nn", "image", "vision", "tir", "te", "vm", "builtin", "run", "thrust"}),
    names={f"relax.{op}": tuple(names.split()) for op, names in _NAMES.items()},
    look_alikes=(
        RESHAPES
        | ops("broadcast_to permute_dims astype strided_slice concat stack tile repeat nn.pad")
        | ops("add subtract multiply divide power"),  # all as plain copies: x + 0, x * 1
        ops("multiply negative square power"),
        ops("nn.relu maximum"),
        ops("full full_like ones ones_like zeros zeros_like"),
    ),
    expansions={
        "relax.nn.batch_norm": _BATCH_NORM,
        "relax.nn.layer_norm": _LAYER_NORM,
        "relax.size": [_code("s=shape_to_tensor() y=prod(s)")],
        "relax.cumsum": _SCANS,
    },
    unread={f"relax.{op}_like": 0 for op in ("full", "ones", "zeros", "eye")}
    | {"relax.collapse_sum_like": 1, "relax.size": 0},
)
