"""What a walk leaves unexplained, in operators rather than in calls."""

from opmap.graph import Node
from opmap.matching.kernels.walk import Walk
from opmap.matching.kernels.words import UNKNOWN, Vocabulary
from opmap.matching.verification import Differences


def find_differences(walk: Walk, everything: Vocabulary) -> Differences:
    """`everything` spells all operators of the format, so it can read a name that the source has no operator for."""
    source, compiled, vocabulary = walk.source, walk.partitioned, walk.links.vocabulary
    pairs: list[tuple[Node, Node]] = []
    gained: list[Node] = []
    constant, held = source.constant | compiled.constant, set[Node]()
    for call in walk.calls:
        fit, words = walk.fits.get(call), vocabulary.readings(call)[0]
        if call.kind == "structure" or call not in compiled.live:
            continue
        if fit and call not in walk.incomplete and UNKNOWN not in words and (fit.exact or call.kernel or fit.members):
            held.update([source.owners.get(node, node) for node in fit.members])
            if call.kernel is None and len(fit.members) == 1 and fit.members[0] not in source.owners:
                pairs.append((fit.members[0], call))
            if fit.exact:
                continue
            words = tuple(vocabulary.insertable.intersection(words)) if len(fit.members) < len(words) else ()
        elif UNKNOWN in words:
            words = everything.readings(call)[0]
        operators = [Node("operator", vocabulary.operators.get(w) or everything.operators.get(w, w)) for w in words]
        if operators and not fit:
            operators[-1].type = call.type
        gained += operators
        constant.update(operators if call in compiled.constant else ())
    lost = [node for node in source.nodes if node.kind == "operator" and node in source.live and node not in held]
    return Differences(pairs, lost, gained, constant, [])
