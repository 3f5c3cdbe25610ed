"""Finding the matches of an incomplete walk that may belong to a look-alike block."""

from collections import Counter

from opmap.graph.analyses import producer
from opmap.matching.kernels.walk import Walk
from opmap.matching.kernels.words import UNKNOWN


def cross_check(walk: Walk) -> None:
    """Match again from the inputs, and mark operators ambiguous where the two matches disagree.

    They do if one of several identical blocks was dropped, and nothing tells which.
    """
    for call, fit in Walk(walk.links, backwards=False).fits.items():
        ours = walk.fits[call].members if call in walk.fits and call not in walk.incomplete else None
        walk.ambiguous.update(node for node in fit.members if walk.holders.get(node, call) is not call)
        if ours is not None and len(ours) == len(fit.members):
            walk.ambiguous.update(set(ours).symmetric_difference(fit.members))
    # A walk that is off by one block ends at a call that does not fit, so its neighbours may be off too.
    readings, compiled = walk.links.vocabulary.readings, walk.partitioned
    repeats = Counter(readings(call)[0] for call in walk.calls)
    for call in walk.calls:
        if call not in walk.fits and call in compiled.live and call not in compiled.constant:
            users = [user for value in compiled.results(call) for user in compiled.users[value]]
            for near in (*map(producer, compiled.operands[call]), *users):
                if near in walk.fits and repeats[readings(near)[0]] > 1:
                    walk.ambiguous.update(walk.fits[near].members)
    _mark_beside_dropped(walk)


def _mark_beside_dropped(walk: Walk) -> None:
    """If the calls name too few operators of a kind, mark those next to an unplaced one: either may be dropped."""
    source, vocabulary = walk.source, walk.links.vocabulary
    mentions = Counter(word for call in walk.calls for word in vocabulary.readings(call)[0])
    running = [node for node in source.live if node.kind == "operator" and node not in source.constant]
    kinds = Counter(node.op for node in running)
    loose = {node for node in running if node not in walk.holders or node in walk.ambiguous}
    scarce = {node.op for node in loose if sum(map(mentions.__getitem__, vocabulary.spellings(node))) < kinds[node.op]}
    # A dropped block may span several calls, so marking goes on through calls that are smaller than one.
    pending = [(node, len(scarce)) for node in loose] if scarce and not mentions[UNKNOWN] else []
    reached = dict(pending)
    for node, reach in pending:  # grows
        for other in (*source.operands[node], *source.users.get(node, ())):
            members = walk.fits[walk.holders[other]].members if other in walk.holders else []
            if reached.get(other, -1) < (left := max(reach - len(members), 0)) and any(
                member.op in scarce for member in members
            ):
                walk.ambiguous.update(members)
                reached.update(dict.fromkeys(members, left))
                pending += [(member, left) for member in members if left]
