"""The rules for TFLite. Of those that match one operator, the earlier is tried first."""

from opmap.formats.tflite.fixing.rules import islands, pools, reductions, slices, waste, weights

RULES = (
    waste.no_effect,
    weights.dense_weights,
    islands.integer_operator,
    islands.integer_arg_max,
    islands.one_cast,
    waste.one_quantize,
    waste.expanded_constant,
    waste.tiled_operand,
    pools.two_pools,
    pools.padded_pool,
    pools.transposed_pool,
    pools.tiled_pool,
    reductions.reshaped_reduction,
    reductions.reduction_as_pool,
    reductions.last_axis,
    slices.fewer_rows,
    *slices.FOR_MEMORY,
)
