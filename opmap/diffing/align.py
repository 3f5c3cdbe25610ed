"""Which operator of one source graph is which of another.

No one clue is safe. A one-of-a-kind operator may have moved; the order of operators changes with a new branch; and
front ends number their layers' names, so that an insertion shifts them. So each clue gives a whole pairing, and
wherever two pairings disagree, the one that scores better on that part of the model is kept.
"""

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import networkx as nx

from opmap.diffing.moves import pair_moved_blocks, reordered
from opmap.diffing.outline import Outline
from opmap.diffing.pairing import UNPAIRED, Pairing

# A pair scores one point, and one more if its attributes are equal.
_REWIRING_COST = 6  # for claiming that an operator reads other operators than before, which edits seldom do
_NAME_BONUS = 4  # for keeping a layer name that cannot have shifted, as it is not one of a numbered series
_COUNTER = re.compile(r"_?\d+")


class _Score(NamedTuple):
    points: int
    tie_break: int  # pairs with equal targets and scalars, and edges that stay inside a layer


def align(old: Outline, new: Outline) -> Pairing:
    pairing = Pairing(old, new)
    names_are_permuted = old.names != new.names and Counter(old.names) == Counter(new.names)
    if old.labels == new.labels and old.operands == new.operands and not names_are_permuted:
        pairing.add((node, node) for node in range(len(old)))
        return pairing
    _from_unique_operators(pairing)
    _merge(pairing, _from_order(Pairing(old, new)))
    if pairing.rewired():  # perhaps the wrong one of two like layers was taken for the new one
        _merge(pairing, _from_order(Pairing(old, new), step=-1))
    if any(old.details[node] != new.details[other] for node, other in pairing.pairs()):
        by_details = Pairing(old, new)
        by_details.add(by_details.in_order(old.details, new.details))
        _merge(pairing, _from_order(by_details))
    if reordered(pair_moved_blocks(pairing)):  # a block that starts like the one after it can be cut in two ways
        for step in (1, -1):
            _merge(pairing, pair_moved_blocks(_from_order(Pairing(old, new), step)))
    if set(old.names).intersection(new.names) - {None}:
        _merge_names(pairing)
    return pairing


def _merge_names(pairing: Pairing) -> None:
    """Names decide, unless they imply more edits than there need be, as names that have shifted do."""
    old, new = pairing.old, pairing.new
    named = Pairing(old, new)
    named.add_unique(*([op.name and (op.function, op.name, op.op) for op in side.operators] for side in (old, new)))
    series = Counter(_COUNTER.sub("", name) for name in {*old.names, *new.names} if name)
    by_name = {node: old.names[node] or "" for node, _ in named.pairs()}

    def names_win(ours: _Score, theirs: _Score, nodes: set[int]) -> bool:
        kept = {by_name[node] for node in nodes if node in by_name}
        bonus = _NAME_BONUS * sum(series[_COUNTER.sub("", name)] == 1 for name in kept)
        return bool(kept) and theirs.points + bonus >= ours.points

    _merge(pairing, _from_unique_operators(named), names_win)


def _from_unique_operators(pairing: Pairing) -> Pairing:
    """Start from the operators with MACs that are one of a kind, together with the two operators before them."""
    pairing.add_unique(pairing.old.contexts, pairing.new.contexts)
    pairing.grow()
    return _from_order(pairing)


def _from_order(pairing: Pairing, step: int = 1) -> Pairing:
    """Pair the rest in their order, by ever weaker likeness: equal attributes, equal shapes, the same operation."""
    for key in ("labels", "shapes", "kinds"):
        if UNPAIRED in pairing.forward and UNPAIRED in pairing.backward:
            pairing.add(pairing.in_order(getattr(pairing.old, key), getattr(pairing.new, key), step))
            pairing.grow()
    return pairing


def _merge(
    pairing: Pairing,
    rival: Pairing,
    rival_wins: Callable[[_Score, _Score, set[int]], bool] = lambda ours, theirs, nodes: theirs > ours,
) -> None:
    """Take over the rival's pairs in each connected part of the disagreement that it wins."""
    old = pairing.old
    disputed = {node for node in range(len(old)) if pairing.forward[node] != rival.forward[node]}
    if not disputed:
        return
    links: nx.Graph[int] = nx.Graph()
    for node in sorted(disputed):
        # The old node that the rival gives this one's partner to must be settled with it, as must its neighbours.
        competitor = rival.backward[pairing.forward[node]] if pairing.forward[node] != UNPAIRED else node
        links.add_edges_from((node, other) for other in (node, competitor, *old.operands[node]) if other in disputed)
    ours, theirs = pairing.rewired(), rival.rewired()
    for nodes in nx.connected_components(links):
        if rival_wins(_score(pairing, nodes, ours), _score(rival, nodes, theirs), nodes):
            pairing.remove(nodes)
            pairing.add((node, rival.forward[node]) for node in nodes if rival.forward[node] != UNPAIRED)


def _score(pairing: Pairing, nodes: set[int], rewired: set[int]) -> _Score:
    """How well a pairing explains some of the old nodes."""
    old, new, forward = pairing.old, pairing.new, pairing.forward
    pairs = [(node, forward[node]) for node in nodes if forward[node] != UNPAIRED]
    edited = sum(old.labels[node] != new.labels[other] for node, other in pairs)
    affected = nodes.union(*[old.users[node] for node in nodes])
    affected.update(pairing.backward[user] for _, other in pairs for user in new.users[other])
    rewirings = len(rewired & affected)
    tie_break = sum(old.details[node] == new.details[other] for node, other in pairs) + sum(
        forward[operand] in new.in_layer[forward[node]]
        for node in affected - {UNPAIRED}
        if forward[node] != UNPAIRED
        for operand in old.in_layer[node]
    )
    return _Score(2 * len(pairs) - edited - _REWIRING_COST * rewirings, tie_break)
