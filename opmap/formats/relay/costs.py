"""The multiply-accumulates and the roles of Relay's operators."""

from opmap.graph.macs import CallShapes, Costs, convolution, einsum, matmul
from opmap.graph.vocabulary import Shape, integers, word
from opmap.reports.operator_names import base_name

_FREE_FAMILIES = r"(?:annotation|image|memory|random|vision)\.\w+|(?:bitwise|fast|logical|segment)_\w+|\w*pool\dd\w*"
_FREE = """
abs acos acosh add adv_index all any arange argmax argmin argsort argwhere asin asinh atan atanh
auto_scheduler_layout_transform batch_flatten batch_norm batch_to_space_nd bias_add bitpack broadcast_to
broadcast_to_like cast cast_like ceil celu clip collapse_sum_like collapse_sum_to concatenate contrib_reverse_reshape
copy cos cosh cross_entropy cross_entropy_with_logits cumprod cumsum debug depth_to_space dequantize device_copy dft
dilate divide dropout equal erf exp expand_dims fifo_buffer fixed_point_multiply fixed_point_multiply_per_axis floor
floor_divide floor_mod full full_like gather gather_nd greater greater_equal group_norm hardmax hardswish instance_norm
invert_permutation isfinite isinf isnan l2_normalize layer_norm layout_transform leaky_relu left_shift less less_equal
log log10 log2 log_softmax lrn matrix_set_diag max maximum mean meshgrid meta_schedule_layout_transform min minimum
mirror_pad mod mul multiply ndarray_size negative nll_loss not_equal on_device one_hot ones ones_like pad power prelu
prod quantize reinterpret relu repeat requantize reshape reshape_like resize2d reverse reverse_sequence right_shift
round rsqrt scatter scatter_elements scatter_nd searchsorted sequence_mask shape_of sigmoid sign simulated_dequantize
simulated_quantize sin sinh slice_like sliding_window softmax sort space_to_batch_nd space_to_depth sparse_add
sparse_fill_empty_rows sparse_reshape sparse_to_dense sparse_transpose split sqrt squeeze stack stft strided_set
strided_slice subtract sum swish take tan tanh tile topk transpose trilu trunc trunc_divide trunc_mod unique
unravel_index upsampling upsampling3d variance where where_softmax zeros zeros_like
"""


def _weights(call: CallShapes) -> Shape:
    layout = word(call.attrs, "data_layout", "NC" + "DHW"[5 - len(call.shape(0)) :])
    channels = call.shape(0)[layout.index("C")]
    per_group = channels and channels // integers(call.attrs, "groups", 1)[0]
    return (integers(call.attrs, "channels")[0], per_group, *(integers(call.attrs, "kernel_size") or [None]))


COSTS = Costs(
    (convolution(unshown=_weights), "conv1d conv2d conv3d contribconv2dnchwc contribdepthwiseconv2dnchwc"),
    (convolution(weight=2, unshown=_weights), "deformableconv2d"),
    (convolution(transposed=True, unshown=_weights), "conv1dtranspose conv2dtranspose conv3dtranspose"),
    (matmul(), "batchmatmul contribdensepack dense matmul"),
    (einsum, "einsum"),
    ("quantize", "quantize"),
    ("dequantize", "dequantize"),
    ("prologue", "cast castlike pad"),
    ("epilogue", "biasadd requantize"),
    ("activation", "clip relu"),
    ("shape-reader", "ndarraysize shapeof"),
    free=rf"(?:(?:dyn|nn|op|qnn|relay|vm)\.)*(?:{_FREE_FAMILIES}|\w+(?<!without)_weight_transform|{'|'.join(_FREE.split())})",
    sizes="a_max a_min channels newshape padding shape units",
    base_name=base_name,
    libraries="arm_compute_lib cmsis-nn dnnl",
)
