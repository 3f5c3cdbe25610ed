"""Translates the calls that a walk leaves unexplained into operators, which verification compares."""

from opmap.graph import Node
from opmap.matching.kernels.fitting import Fit
from opmap.matching.kernels.walk import Walk
from opmap.matching.kernels.words import UNKNOWN, Vocabulary
from opmap.matching.verification import Differences


def find_differences(walk: Walk, everything: Vocabulary) -> Differences:
    """List the operators that are paired, lost and gained.

    `everything` spells all operators of the format, so it can read a name that the source has no operator for.
    """
    source, compiled = walk.source, walk.partitioned
    pairs: list[tuple[Node, Node]] = []
    gained: list[Node] = []
    constant, held = source.constant | compiled.constant, set[Node]()
    for call in walk.calls:
        if call.kind == "structure" or call not in compiled.live:
            continue
        if fit := _trusted_fit(walk, call):
            held.update([source.operator_of.get(node, node) for node in fit.members])
            if call.kernel is None and len(fit.members) == 1 and fit.members[0] not in source.operator_of:
                pairs.append((fit.members[0], call))
        operators = _gained_operators(walk, call, fit, everything)
        gained += operators
        if call in compiled.constant:
            constant.update(operators)
    lost = [node for node in source.nodes if node.kind == "operator" and node in source.live and node not in held]
    return Differences(pairs, lost, gained, constant, [])


def _trusted_fit(walk: Walk, call: Node) -> Fit | None:
    """Return a call's fit if it is complete and every word of the call's name is known."""
    fit = walk.fits.get(call)
    if not fit or call in walk.incomplete or UNKNOWN in walk.graphs.vocabulary.readings(call)[0]:
        return None
    return fit if fit.exact or call.kernel or fit.members else None


def _gained_operators(walk: Walk, call: Node, fit: Fit | None, everything: Vocabulary) -> list[Node]:
    """Make a node for each operator that a call's name lists and its trusted fit does not explain."""
    vocabulary = walk.graphs.vocabulary
    words = vocabulary.readings(call)[0]
    if fit:
        if fit.exact or len(fit.members) >= len(words):
            return []
        words = tuple(vocabulary.insertable.intersection(words))
    elif UNKNOWN in words:
        words = everything.readings(call)[0]
    operators = [Node("operator", vocabulary.operators.get(w) or everything.operators.get(w, w)) for w in words]
    if operators and call not in walk.fits:
        operators[-1].type = call.type
    return operators
