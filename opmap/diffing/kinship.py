"""Whether two source graphs are versions of one model.

Any two networks share much glue, such as a bias and an activation after each convolution, so that many paired
operators prove little. It is the layers with weights that tell.
"""

from opmap.diffing.outline import Outline
from opmap.diffing.pairing import Pairing

# The share of operators that may be unpaired in a model whose layers all changed, as when it is widened.
_UNPAIRED_SHARE, _UNPAIRED_SHARE_WITH_SAME_INTERFACE = 0.03, 0.1
_ALWAYS_FORGIVEN = 2  # operators; in a tiny model one edit is a large share


def are_related(pairing: Pairing) -> bool:
    """True if half of the smaller graph's layers are unchanged, or if nearly all operators are paired."""
    old, new, pairs = pairing.old, pairing.new, pairing.pairs()
    smaller, larger = sorted(len(side) - 2 for side in (old, new))
    layers = min(sum(operator.macs != 0 for operator in side.operators) for side in (old, new))
    unchanged = sum(_are_same(pairing, *pair) for pair in pairs if not layers or old.operators[pair[0]].macs != 0)
    share = _UNPAIRED_SHARE_WITH_SAME_INTERFACE if _interface(old) == _interface(new) else _UNPAIRED_SHARE
    return 2 * unchanged >= (layers or smaller) or larger - len(pairs) <= max(share * larger, _ALWAYS_FORGIVEN)


def _are_same(pairing: Pairing, node: int, other: int) -> bool:
    """Whether two paired operators are the same. Without attributes, as in a matrix product, their shapes decide."""
    old, new = pairing.old, pairing.new
    if old.labels[node] == new.labels[other] and (old.settings[node] or old.operators[node].macs == 0):
        return True
    if old.operators[node].op != new.operators[other].op and old.operators[node].macs:  # Gemm and MatMulInteger
        return old.operators[node].macs == new.operators[other].macs
    return old.operators[node].macs is not None and old.shapes[node] == new.shapes[other]


def _interface(outline: Outline) -> object:
    """The shapes that the first operator reads and that the model returns."""
    report = outline.report
    return [report.tensors[index].shape for index in outline.operators[1].inputs[:1] + report.outputs[-1:]]
