"""Whether two source graphs are versions of one model.

Any two networks share much glue, such as a bias and an activation after each convolution, so that many paired
operators prove little. It is the layers with weights that tell.

Two graphs are related if they have nearly one shape, or share half of the smaller one's layers with weights. If their
layer names and outputs differ, they must share 90%.
"""

import re

from opmap.diffing.outline import Outline
from opmap.diffing.pairing import Pairing
from opmap.reports.layers import layer_path

# The share of operators that may be unpaired in a model whose layers all changed, as when it is widened.
_UNPAIRED_SHARE, _UNPAIRED_SHARE_WITH_SAME_INTERFACE = 0.03, 0.1
# The share of layers that must be unchanged. Any two transformers of one width have half of theirs in common.
_UNCHANGED_SHARE, _UNCHANGED_SHARE_OF_STRANGERS = 0.5, 0.9
_ALWAYS_FORGIVEN = 2  # operators; in a tiny model one edit is a large share


def are_related(pairing: Pairing) -> bool:
    """True if enough of the smaller graph's layers are unchanged, or if nearly all operators are paired."""
    old, new, pairs = pairing.old, pairing.new, pairing.pairs()
    smaller, larger = sorted(len(side) - 2 for side in (old, new))
    layers = min(sum(operator.macs != 0 for operator in side.operators) for side in (old, new))
    unchanged = sum(_are_same(pairing, *pair) for pair in pairs if not layers or old.operators[pair[0]].macs != 0)
    share = _UNPAIRED_SHARE_WITH_SAME_INTERFACE if _interface(old) == _interface(new) else _UNPAIRED_SHARE
    needed = _UNCHANGED_SHARE_OF_STRANGERS if _are_named_and_used_differently(pairing) else _UNCHANGED_SHARE
    return unchanged >= needed * (layers or smaller) or larger - len(pairs) <= max(share * larger, _ALWAYS_FORGIVEN)


def _are_named_and_used_differently(pairing: Pairing) -> bool:
    """Whether the models return different shapes, and both name their layers but have no name in common."""
    sides = pairing.old, pairing.new
    first, second = ([side.report.tensors[index].shape for index in side.report.outputs] for side in sides)
    if first == second:
        return False
    paths = ({"/".join(layer_path(each)) for each in side.operators if each.macs != 0} for side in sides)
    ours, theirs = ({re.sub(r"[\d_]", "", path) for path in side} - {""} for side in paths)
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def _are_same(pairing: Pairing, node: int, other: int) -> bool:
    """Whether two paired operators are the same. Without attributes, as in a matrix product, their shapes decide."""
    old, new = pairing.old, pairing.new
    if old.labels[node] == new.labels[other] and (old.settings[node] or old.operators[node].macs == 0):
        return True
    first, second = old.operators[node], new.operators[other]
    took_padding = ("pads" in first.attrs) != ("pads" in second.attrs)  # from a Pad that was folded into it
    if first.macs and (first.op != second.op or took_padding):  # or as Gemm and MatMulInteger
        return first.macs == second.macs
    return old.operators[node].macs is not None and old.shapes[node] == new.shapes[other]


def _interface(outline: Outline) -> object:
    """The shapes that the first operator reads and that the model returns."""
    report = outline.report
    return [report.tensors[index].shape for index in outline.operators[1].inputs[:1] + report.outputs[-1:]]
