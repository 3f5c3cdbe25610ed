"""What all compilers of TFLite models may do to operators."""

from operator import attrgetter

from opmap.formats.tflite import schema
from opmap.formats.tflite.costs import COSTS
from opmap.graph.rules import Rules

# A compiler writes the host's operators with its own copy of the schema, and drops the options that this lacks.
# These are in every copy.
_KEPT = ("padding", "stride_", "dilation_", "filter_", "fused_", "axis", "alpha", "beta", "align_", "keep_dims")
_REMOVABLE = """EXPAND_DIMS RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SLICE SPLIT SPLIT_V
    SQUEEZE STRIDED_SLICE UNPACK"""
_STATEFUL = """ASSIGN_VARIABLE CALL_ONCE HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE IF READ_VARIABLE
    VAR_HANDLE WHILE"""
_REWRITABLE = "ARG_MAX ARG_MIN AVERAGE_POOL_2D MAX_POOL_2D MEAN REDUCE_MAX REDUCE_MIN SUM"

RULES = Rules(
    macs=COSTS,
    tensor_name=attrgetter("name"),
    stateful=frozenset(_STATEFUL.split()),
    random=frozenset(["MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM"]),
    removable=frozenset(_REMOVABLE.split()),
    rewritable=frozenset(_REWRITABLE.split()),
    volatile=frozenset(name for name in (*schema.option_names(), "custom_options") if not name.startswith(_KEPT)),
)
