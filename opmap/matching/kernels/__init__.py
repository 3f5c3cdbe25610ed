"""Matching where the partitioned graph calls kernels: generated code whose name lists the operators in it."""

from collections.abc import Iterator

from opmap.graph import Evidence, Graph, Node
from opmap.matching.kernels.links import Links
from opmap.matching.kernels.walk import Walk
from opmap.matching.kernels.words import UNKNOWN
from opmap.matching.mapping import DEAD, Mapping, Match


def match_kernels(source: Graph, partitioned: Graph) -> Mapping:
    walk = _best_walk(source, partitioned)
    matches = _verdicts(walk)
    if not _is_complete(walk, matches):
        walk.cross_check()
    for node in walk.unsure:
        matches.pop(walk.source.owners.get(node, node), None)
    mapping = Mapping(source, partitioned, twins=dict(_weights(walk)))
    for node in source.operators:
        first = walk.source.merged.get(node, node)
        if (match := matches.get(first)) and first is node:
            mapping.matches[node] = match
        elif match and match.placements:
            mapping.matches[node] = Match("inferred", match.placements, match.counterparts, folded_into=first)
        elif match:
            mapping.matches[node] = match
    mapping.inserted = walk.inserted
    mapping.bound = walk.links.interface.bound
    missing = [name for name in source.outputs if name not in walk.links.interface.functions]
    mapping.notes += [f"The second graph has no function {name}." for name in missing]
    return mapping


def _best_walk(source: Graph, partitioned: Graph) -> Walk:
    """Some things that a compiler may have done show only in which reading explains more."""
    walk = Walk(Links(source, partitioned))
    if any(_doubt(walk)) and (links := Links(source, partitioned, merge=True)).source.merged:
        walk = min(walk, Walk(links), key=_doubt)
    if walk.unexplained and UNKNOWN in walk.links.mentioned:
        # A kernel of unknown name may as well replace operators. It adds to them only if then none is left over.
        other = Walk(Links(source, partitioned, merge=bool(walk.source.merged), strangers=True))
        if _is_complete(other, _verdicts(other)):
            return other
    return walk


def _is_complete(walk: Walk, matches: dict[Node, Match]) -> bool:
    return not walk.unexplained and all(node in matches for node in walk.source.nodes if node.kind == "operator")


def _weights(walk: Walk) -> Iterator[tuple[Node, Node]]:
    """The source's weights are printed without types, but a kernel that takes one has its type."""
    source, partitioned = walk.source, walk.partitioned
    for call, fit in walk.fits.items():
        weights = [value for value in partitioned.operands[call] if partitioned.is_weight(value) and not value.op]
        if fit.exact and weights:
            read = {value: None for member in fit.members for value in source.operands[member]}
            computed = {original for _, original in fit.pairs}.union(fit.members)
            originals = [value for value in read if value in source.static and value not in computed]
            originals = [value for value in originals if value.kind != "constant" or not value.op]
            if len(originals) == len(weights):
                yield from ((old, new) for old, new in zip(originals, weights, strict=True) if source.is_weight(old))


def _doubt(walk: Walk) -> tuple[int, int]:
    return len(walk.unexplained), sum(fit.cost for fit in walk.fits.values() if not fit.exact)


def _verdicts(walk: Walk) -> dict[Node, Match]:
    """An operator that no call holds is removed only if all that read it are accounted for, and did without it."""
    source, partitioned, vocabulary = walk.source, walk.partitioned, walk.links.vocabulary
    skipped = {node for fit in walk.fits.values() for node in fit.skipped}
    strays = [
        call
        for call in (*walk.unexplained, *walk.inserted)
        if call in partitioned.static or call not in partitioned.live
    ]
    stray_words = {word for call in strays for word in vocabulary.readings(call)[0]}

    def is_gone(node: Node) -> bool:
        return not any(word in stray_words for word, _ in walk.links.words(node, lenient=True))

    matches: dict[Node, Match] = {}
    settled: set[Node] = set()
    for node in reversed(source.nodes):
        parts = next((parts for parts in source.expansions(node) if parts[-1] in walk.homes), [node])
        if parts[-1] in walk.homes:
            needed = {operand for part in parts if part in walk.homes for operand in part.operands} - source.static
            if all(part in walk.homes or (part not in needed and is_gone(part)) for part in parts):
                calls = list({walk.homes[part]: None for part in parts if part in walk.homes})
                matches[node] = Match.onto(_evidence(walk, calls[0]) if parts == [node] else "inferred", *calls)
                settled.add(node)
        elif not settled.issuperset(source.readers[node]):
            continue
        elif node.kind != "operator":
            if node.kind == "projection":
                settled.add(node)
        elif node.function in walk.links.interface.functions or node in source.live:
            if node in skipped and (node not in source.static or is_gone(node)):
                note = "has no effect"
            elif node not in source.live and is_gone(node):
                note = DEAD
            elif node in source.static and is_gone(node):
                note = "folded into a constant"
            else:
                continue
            matches[node] = Match("inferred", note=note)
            settled.add(node)
    return matches


def _evidence(walk: Walk, call: Node) -> Evidence:
    if not walk.fits[call].exact:
        return "inferred"
    return "boundary" if call.kind == "opaque" else "structure"
