"""What TVM's Relax passes can change in a model. Any other difference between two dumps means two builds."""

from opmap.compilers.relax.kernels import KERNEL_RULES
from opmap.formats.relax.rules import RESHAPES, RULES, ops
from opmap.graph import Node
from opmap.matching.verification import SCALAR, SIZE, Conversion, KnownRewrites, Rewrite, permutes

_SPLITTERS = ops("split strided_slice")
_LAYOUTS = ops("permute_dims layout_transform") | _SPLITTERS
_ARITHMETIC = ops("add subtract multiply divide power")
_ATTENTION = [Rewrite(ops("nn.attention")), Rewrite(ops("nn.attention_bias"))]
_COPIES = ops("flatten nn.batch_flatten squeeze expand_dims broadcast_to permute_dims nn.batch_norm nn.dropout")


def _is_overhaul(old: set[str], new: set[str]) -> bool:
    is_combined = "relax.matmul" in old and bool(new & _SPLITTERS)  # by CombineParallelMatmul
    return is_combined or not KERNEL_RULES.operators.issuperset(old | new)


def _can_vanish(node: Node, neighbours: set[str]) -> bool:
    if node.op in _ARITHMETIC:  # with a constant that is neutral, or can be merged into another
        return "" in neighbours
    is_reordered = node.op == "relax.matmul" and node.op in neighbours  # by AdjustMatmulOrder
    return is_reordered or node.op in _COPIES or (node.op == "relax.concat" and len(node.operands) == 1)


KNOWN_REWRITES = KnownRewrites(
    is_overhaul=_is_overhaul,
    becomes={
        **dict.fromkeys(ops("matmul nn.softmax multiply divide"), _ATTENTION),  # CUTLASS's rewrite_attention
        "relax.add": [Rewrite(ops("matmul"), beside="relax.matmul"), *_ATTENTION],  # ExpandMatmulOfSum
        "relax.take": [Rewrite(ops("einsum"))],  # ReorderTakeAfterMatmul
    },
    can_vanish=_can_vanish,
    changed_with={
        **dict.fromkeys(("axis", "axes", "arg1", "arg2", "arg3", "arg4", "pad_width", "repeats"), _LAYOUTS),
        **dict.fromkeys(("channel_axis", "indices_or_sections", "index_map", "keepdims"), _LAYOUTS),
        "shape": _LAYOUTS | ops("reshape"),
        "dtype": ops("astype"),
        SIZE: _SPLITTERS | ops("layout_transform take matmul"),
        SCALAR: _ARITHMETIC | ops("nn.batch_norm astype"),
    },
    unchecked=frozenset({"data_layout", "kernel_layout", "out_layout", "layout", "out_dtype", "func", "dst_vdevice"}),
    defaults={"strides": "[1]", "dilation": "[1]", "padding": "[0]", "groups": "1", "pool_size": "?"},
    omitted={},
    conversions=(
        Conversion(
            "relax.permute_dims",
            permutes,
            merges_with=RESHAPES | ops("permute_dims layout_transform matmul nn.attention nn.attention_bias"),
            absorbed_by=frozenset({"data_layout", "out_layout", "layout"}),
        ),
    ),
    movable=RULES.removable | _LAYOUTS | ops("matmul take concat"),
)
