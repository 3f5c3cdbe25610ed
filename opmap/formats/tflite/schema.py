"""The numbers of TFLite's schema: operators, tensor types and the fields of each table of builtin options."""

import re
from functools import cache
from typing import NamedTuple

# Both by their code.
OPERATORS = """
ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR
FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM
MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS
SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND
SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN
EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG PADV2
GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG
SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT
UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU
SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE
MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND
SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D
CONV_3D IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE
VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL
GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2
UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE
STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE STABLEHLO_CLAMP STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM
STABLEHLO_CONVOLUTION STABLEHLO_SLICE STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS STABLEHLO_AND
STABLEHLO_COSINE STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM STABLEHLO_NEGATE STABLEHLO_OR
STABLEHLO_POWER STABLEHLO_REMAINDER STABLEHLO_RSQRT STABLEHLO_SELECT STABLEHLO_SUBTRACT STABLEHLO_TANH
STABLEHLO_SCATTER STABLEHLO_COMPARE STABLEHLO_CONVERT STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE
STABLEHLO_PAD STABLEHLO_IOTA STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE
STABLEHLO_GATHER STABLEHLO_TRANSPOSE DILATE STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW STABLEHLO_COMPOSITE
STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT STABLEHLO_CASE
""".split()  # noqa: SIM905
BUILTINS = frozenset(OPERATORS)
DTYPES = """
float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 uint64 resource variant uint32
uint16 int4 bfloat16 int2 uint4 float8_e4m3fn float8_e5m2
""".split()  # noqa: SIM905

_WINDOW = "padding:padding stride_w stride_h"
_DILATION = "dilation_w_factor=1 dilation_h_factor=1"
_FUSED = "fused_activation_function:activation"
_HYBRID = "asymmetric_quantize_inputs:?"

# By the options' union tag: the fields in order, as `name:type=default`. A type is a `struct` code (`i` if left out),
# a vector of such, `text`, `bytes`, or an enumeration. `-` is a field that is no longer used.
_OPTIONS = {
    1: f"{_WINDOW} {_FUSED} {_DILATION} quantized_bias_type:b",
    2: f"{_WINDOW} depth_multiplier {_FUSED} {_DILATION}",
    3: "num_channels num_columns_per_channel:[i embedding_dim_per_channel:[i",
    4: "type:b",
    5: f"{_WINDOW} filter_width filter_height {_FUSED}",
    6: f"rank {_FUSED} {_HYBRID}",
    7: f"{_FUSED} {_HYBRID}",
    8: f"{_FUSED} weights_format:b keep_num_dims:? {_HYBRID} quantized_bias_type:b quant_spec:bytes",
    9: "beta:f",
    10: f"axis {_FUSED}",
    11: f"{_FUSED} pot_scale_int16:?=1",
    12: _FUSED,
    13: "radius bias:f alpha:f beta:f",
    14: f"{_FUSED} cell_clip:f proj_clip:f kernel_type:b {_HYBRID}",
    15: "- - align_corners:? half_pixel_centers:?",
    16: "subgraph:I",
    17: "new_shape:[i",
    18: "ngram_size max_skip_size include_all_ngrams:?",
    19: "block_size",
    20: "combiner:b",
    21: _FUSED,
    23: "axis batch_dims",
    27: "keep_dims:?",
    28: f"{_FUSED} pot_scale_int16:?=1",
    29: _FUSED,
    30: "squeeze_dims:[i",
    31: f"time_major:? {_FUSED} {_HYBRID}",
    32: "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask offset:?",
    35: "num_splits",
    37: "in_data_type:dtype out_data_type:dtype",
    40: "output_type:dtype",
    49: f"{_WINDOW} {_FUSED} quantized_bias_type:b",
    50: "validate_indices:?",
    55: "out_type:dtype",
    57: "output_type:dtype",
    58: "min:f max:f num_bits narrow_range:?",
    59: "values_count axis",
    61: "axis",
    64: "num axis",
    69: f"{_FUSED} cell_clip:f proj_clip:f merge_outputs:? time_major:?=1 {_HYBRID}",
    70: f"time_major:? {_FUSED} merge_outputs:? {_HYBRID}",
    71: f"{_FUSED} cell_clip:f proj_clip:f time_major:? {_HYBRID} diagonal_recurrent_tensors:?",
    74: "align_corners:? half_pixel_centers:?",
    75: "alpha:f",
    77: "mode:mirror",
    79: "num_splits",
    80: "idx_out_type:dtype=2",
    87: "seq_dim batch_dim",
    92: "then_subgraph_index else_subgraph_index",
    93: "cond_subgraph_index body_subgraph_index",
    94: "block_size",
    101: f"adj_x:? adj_y:? {_HYBRID}",
    102: "exclusive:? reverse:?",
    103: "init_subgraph_index",
    106: f"padding:padding stride_d stride_w stride_h {_FUSED} dilation_d_factor=1 {_DILATION}",
    107: "table_id key_dtype:dtype value_dtype:dtype",
    111: "container:text shared_name:text",
    114: "seed:q seed2:q",
    115: "boundaries:[f",
    116: "approximate:?",
}
_SECOND_OPTIONS = {  # the union `builtin_options_2`
    1: "dimension:q",
    2: "broadcast_dimensions:[q",
    3: "start_indices:[q limit_indices:[q strides:[q",
    4: """window_strides:[q padding:[q lhs_dilation:[q rhs_dilation:[q window_reversal:[? input_batch_dimension:q
        input_feature_dimension:q input_spatial_dimensions:[q kernel_input_feature_dimension:q
        kernel_output_feature_dimension:q kernel_spatial_dimensions:[q output_batch_dimension:q
        output_feature_dimension:q output_spatial_dimensions:[q feature_group_count:q batch_group_count:q
        precision_config:[I""",
    5: """call_target_name:text has_side_effect:? backend_config:text api_version called_computations:[i
        custom_attributes:bytes""",
    6: "dimensions:[q body_subgraph_index",
    7: """indices_are_sorted:? update_window_dims:[q inserted_window_dims:[q scatter_dims_to_operand_dims:[q
        index_vector_dim:q unique_indices:? update_computation_subgraph_index""",
    8: "comparison_direction:I compare_type:I",
    9: "slice_sizes:[q",
    10: "edge_padding_low:[q edge_padding_high:[q interior_padding:[q",
    11: "iota_dimension:q",
    12: """lhs_batching_dimensions:[q rhs_batching_dimensions:[q lhs_contracting_dimensions:[q
        rhs_contracting_dimensions:[q precision_config:[I""",
    13: "window_dimensions:[q window_strides:[q base_dilations:[q window_dilations:[q padding:[q body_subgraph_index",
    14: "dimension:q is_stable:? comparator_subgraph_index",
    15: "cond_subgraph_index body_subgraph_index",
    16: """offset_dims:[q collapsed_slice_dims:[q start_index_map:[q index_vector_dim:q slice_sizes:[q
        indices_are_sorted:?""",
    17: "permutation:[q",
    19: "algorithm:b",
    20: "reduce_function",
    21: "name:text decomposition_subgraph_index composite_attributes:bytes composite_attributes_format:b version",
    23: "branch_subgraph_indices:[i",
}
_ENUMERATIONS = {
    "padding": ["SAME", "VALID"],
    "activation": ["NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"],
    "mirror": ["REFLECT", "SYMMETRIC"],
    "dtype": DTYPES,
    "?": ["false", "true"],
}


class Field(NamedTuple):
    slot: int
    name: str
    code: str
    default: int
    words: list[str]  # for the values of an enumeration


@cache
def fields(tag: int, is_second: bool = False) -> list[Field]:
    found = []
    for slot, entry in enumerate((_SECOND_OPTIONS if is_second else _OPTIONS).get(tag, "").split()):
        entry, _, default = entry.partition("=")
        name, _, code = entry.partition(":")
        words = _ENUMERATIONS.get(code, [])
        if name != "-":
            found.append(Field(slot, name, "B" if words else code or "i", int(default or 0), words))
    return found


def option_names() -> set[str]:
    return set(re.findall(r"(?<!\S)\w+", " ".join([*_OPTIONS.values(), *_SECOND_OPTIONS.values()])))


def is_default(name: str, value: str) -> bool:
    """Whether an option says nothing that is worth a place in the listing."""
    if name.startswith(("stride_", "dilation_", "depth_multiplier")):
        return value == "1"
    return name == "pot_scale_int16" or (value in ("0", "false", "NONE", "[]", "") and name != "axis")
