"""Blocks of operators that changed their place in the model. An alignment in order sees them as deleted and added."""

from collections import Counter
from collections.abc import Hashable
from itertools import groupby

import networkx as nx

from opmap.diffing.outline import Outline
from opmap.diffing.pairing import UNPAIRED, Pairing
from opmap.diffing.subsequence import rising


def pair_moved_blocks(pairing: Pairing) -> Pairing:
    """Pair a run of deleted operators with the one run of added operators that has the same labels and names."""
    if UNPAIRED in pairing.forward and UNPAIRED in pairing.backward:
        pairing.add_unique(_run_keys(pairing.old, pairing.forward), _run_keys(pairing.new, pairing.backward))
    return pairing


def _run_keys(outline: Outline, partners: list[int]) -> list[Hashable]:
    """Return a key for each unpaired node: its run's content, its label, and its number among equals in the run."""
    keys: list[Hashable] = [None] * len(outline)
    for is_unpaired, nodes in groupby(range(len(outline)), lambda node: partners[node] == UNPAIRED):
        if is_unpaired:
            seen, places = Counter[Hashable](), {}
            for node in nodes:
                seen[item := (outline.labels[node], outline.names[node])] += 1
                places[node] = item, seen[item]
            content = frozenset(seen.items())
            for node, place in places.items():
                keys[node] = content, place
    return keys


def reordered(pairing: Pairing) -> set[int]:
    """The old nodes of each block that is out of order and follows other operators than before.

    Branches that only swap sides are out of order too, but follow the same operators.
    """
    old, new, forward = pairing.old, pairing.new, pairing.forward
    displaced = {node for node, _ in pairing.pairs()}.difference(rising(forward))
    if not displaced:
        return displaced
    blocks: nx.Graph[int] = nx.Graph()
    blocks.add_edges_from(
        (node, each) for node in displaced for each in (node, *old.operands[node]) if each in displaced
    )
    ours, theirs = _last_paired(old, forward), _last_paired(new, pairing.backward)

    def follows_others(node: int) -> bool:
        return {forward[ours[each]] for each in old.operands[node]}.isdisjoint(
            theirs[each] for each in new.operands[forward[node]]
        )

    return {node for block in nx.connected_components(blocks) if any(map(follows_others, block)) for node in block}


def _last_paired(outline: Outline, partners: list[int]) -> list[int]:
    """Each node if it is paired, or else the last paired node that it depends on."""
    found = [0] * len(outline)
    for node, operands in enumerate(outline.operands):
        found[node] = node if partners[node] != UNPAIRED else max(found[operand] for operand in operands)
    return found
