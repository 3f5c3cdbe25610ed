"""What all compilers of TFLite models may do to operators."""

from opmap.formats.tflite import schema
from opmap.formats.tflite.costs import COSTS
from opmap.graph.rules import Rules

# A compiler writes the host's operators with its own copy of the schema, and drops the options that this lacks.
# These are in every copy.
_KEPT = ("padding", "stride_", "dilation_", "filter_", "fused_", "axis", "alpha", "beta", "align_", "keep_dims")
_REMOVABLE = """EXPAND_DIMS RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SLICE SPLIT SPLIT_V
    SQUEEZE STRIDED_SLICE UNPACK"""

RULES = Rules(
    macs=COSTS,
    removable=frozenset(_REMOVABLE.split()),
    volatile=frozenset(name for name in (*schema.option_names(), "custom_options") if not name.startswith(_KEPT)),
)
