"""Finding the matches of an incomplete walk that may belong to a look-alike block."""

from collections import Counter

from opmap.graph import Node
from opmap.graph.analyses import producer
from opmap.matching.kernels.walk import Walk
from opmap.matching.kernels.words import UNKNOWN


def cross_check(walk: Walk) -> None:
    """Mark operators as ambiguous where any one of several identical blocks may have been dropped."""
    _mark_disagreements(walk)
    _mark_beside_unfitted(walk)
    _mark_beside_dropped(walk)


def _mark_disagreements(walk: Walk) -> None:
    """Match again, from the inputs, and mark the operators that the two walks put in different calls."""
    for call, fit in Walk(walk.graphs, backwards=False).fits.items():
        ours = walk.fits[call].members if call in walk.fits and call not in walk.incomplete else None
        walk.ambiguous.update(node for node in fit.members if walk.call_of.get(node, call) is not call)
        if ours is not None and len(ours) == len(fit.members):
            walk.ambiguous.update(set(ours).symmetric_difference(fit.members))


def _mark_beside_unfitted(walk: Walk) -> None:
    """Mark the members of repeated calls next to one that nothing fits. A walk that is off by one block ends so."""
    readings, compiled = walk.graphs.vocabulary.readings, walk.partitioned
    repeats = Counter(readings(call)[0] for call in walk.calls)
    for call in walk.calls:
        if call not in walk.fits and call in compiled.live and call not in compiled.constant:
            users = [user for value in compiled.results(call) for user in compiled.users[value]]
            for near in (*map(producer, compiled.operands[call]), *users):
                if near in walk.fits and repeats[readings(near)[0]] > 1:
                    walk.ambiguous.update(walk.fits[near].members)


def _mark_beside_dropped(walk: Walk) -> None:
    """If the calls name too few operators of a type, mark those next to an unplaced one: either may be dropped."""
    source = walk.source
    running = [node for node in source.live if node.kind == "operator" and node not in source.constant]
    unplaced = {node for node in running if node not in walk.call_of or node in walk.ambiguous}
    if not (scarce := _scarce_types(walk, running, unplaced)):
        return
    # A dropped block may span several calls, so marking goes on through calls that are smaller than a block.
    pending = [(node, len(scarce)) for node in unplaced]
    reached = dict(pending)
    for node, reach in pending:  # the loop appends to it
        for other in (*source.operands[node], *source.users.get(node, ())):
            members = walk.fits[walk.call_of[other]].members if other in walk.call_of else []
            left = max(reach - len(members), 0)
            if reached.get(other, -1) < left and any(member.op in scarce for member in members):
                walk.ambiguous.update(members)
                reached.update(dict.fromkeys(members, left))
                pending += [(member, left) for member in members if left]


def _scarce_types(walk: Walk, running: list[Node], unplaced: set[Node]) -> set[str]:
    """Return the types of unplaced operators that the calls' names list less often than the source runs them."""
    vocabulary = walk.graphs.vocabulary
    mentions = Counter(word for call in walk.calls for word in vocabulary.readings(call)[0])
    if mentions[UNKNOWN]:
        return set()
    runs = Counter(node.op for node in running)
    return {node.op for node in unplaced if sum(mentions[word] for word in vocabulary.spellings(node)) < runs[node.op]}
