"""What the compilers of TFLite models do to operators."""

from dataclasses import replace

from opmap.formats.tflite.costs import COSTS
from opmap.graph.rules import Rules, ScheduleRules


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


# Vela's core from release 5, and from release 4 for Ethos-U85.
_REGOR = ScheduleRules(
    views=_set("EXPAND_DIMS RESHAPE SQUEEZE"),
    slices=_set("SLICE SPLIT SPLIT_V STRIDED_SLICE UNPACK"),
    joins=_set("CONCATENATION PACK"),
    moves=_set("GATHER MIRROR_PAD PAD PADV2 REVERSE_V2 SCATTER_ND TILE TRANSPOSE"),
    elementwise=_set("ABS ADD MAXIMUM MINIMUM MUL SUB"),
    simple=_set(
        """AVERAGE_POOL_2D CONV_2D DEPTHWISE_CONV_2D EXP HARD_SWISH LEAKY_RELU LOGISTIC MAX_POOL_2D QUANTIZE RELU RELU6
        RELU_N1_TO_1 RSQRT TANH"""
    ),
    staged=_set("SQUARED_DIFFERENCE"),
    stateful=_set("ASSIGN_VARIABLE LSTM READ_VARIABLE RNN SVDF UNIDIRECTIONAL_SEQUENCE_LSTM"),
    unsliced=_set("GATHER SCATTER_ND TILE TRANSPOSE"),
    leaders=_set("AVERAGE_POOL_2D CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED MAX_POOL_2D TRANSPOSE_CONV"),
)
RULES = Rules(macs=COSTS, removable=_REGOR.views | _REGOR.slices, staged=_REGOR.staged)
EARLY_REGOR = replace(RULES, joins=_REGOR.joins)  # it declares every tensor


def regor_rules(is_u85: bool) -> Rules:
    """Regor leaves no version in its output. Parts are written in place from Vela 5.1."""
    latest = replace(_REGOR, chains=is_u85)
    return replace(RULES, schedules=(latest, replace(latest, in_place=False)))
