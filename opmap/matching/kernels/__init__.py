"""Matching where the partitioned graph calls kernels: generated code whose name lists the operators in it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from opmap.graph import HOST, Evidence, Graph, Node, Placement
from opmap.graph.analyses import grouped
from opmap.mapping import DEAD, FOLDED, Mapping, Match
from opmap.matching.kernels.crosscheck import cross_check
from opmap.matching.kernels.differences import find_differences
from opmap.matching.kernels.links import Links
from opmap.matching.kernels.walk import Walk
from opmap.matching.kernels.words import UNKNOWN, KernelRules, Vocabulary
from opmap.matching.verification import KnownRewrites, verify


def match_kernels(source: Graph, partitioned: Graph, rules: KernelRules, known: KnownRewrites | None) -> Mapping:
    """The match is verified against `known`, unless that is None because both graphs are surely of one build."""
    walk, matches = _best_walk(source, partitioned, rules)
    is_complete = _is_complete(walk, matches)
    if not is_complete:
        cross_check(walk)
    for node in walk.ambiguous:
        matches.pop(walk.source.owners.get(node, node), None)
    mapping = Mapping(source, partitioned, inserted=walk.inserted, twins=dict(_weights(walk)))
    for node in source.operators:
        first = walk.source.merged.get(node, node)
        if match := matches.get(first):
            is_merged = first is not node and match.placements
            mapping.matches[node] = replace(match, evidence="inferred", folded_into=first) if is_merged else match
    mapping.bound = walk.links.interface.bound
    missing = [name for name in source.outputs if name not in walk.links.interface.functions]
    mapping.record.notes += [f"The second graph has no function {name}." for name in missing]
    # Kernels show no attributes, so if all of them fit exactly there is nothing to compare.
    inexact = (
        call for call, fit in walk.fits.items() if not fit.exact or (call.kind == "operator" and not call.kernel)
    )
    if known and (not is_complete or any(inexact)):
        verify(mapping, find_differences(walk, Vocabulary(source, rules, rules.operators)), known)
    if not mapping.mismatches:
        _place_on_targets(walk, mapping)
    return mapping


def _place_on_targets(walk: Walk, mapping: Mapping) -> None:
    """An operator that may be in several calls is on their target, if they agree and name all of its kind."""
    source, vocabulary = walk.source, walk.links.vocabulary
    unknown = [node for node in mapping.source.operators if node not in mapping.matches and node in source.live]
    calls = {*walk.unexplained, *(walk.holders[node] for node in unknown if node in walk.holders)} if unknown else ()
    if walk.unexplained and not walk.incomplete:
        return  # a call that nothing fits is a rewrite, and no choice among look-alikes
    targets: defaultdict[str, list[str]] = defaultdict(list)
    for call in calls:
        for word in vocabulary.readings(call)[0]:
            targets[word].append(call.placement.target)
    members = {*unknown, *(node for call in calls if call in walk.fits for node in walk.fits[call].members)}
    wanted = Counter(vocabulary.spellings(node)[0] for node in members)
    for words, nodes in grouped(unknown, vocabulary.spellings).items() if UNKNOWN not in targets else ():
        found = [target for word in words for target in targets.get(word, ())]
        if len(found) >= wanted[words[0]] and len(set(found)) == 1 and HOST not in found:
            place = Placement(found[0], None, None, None)
            mapping.matches.update({node: Match("inferred", (place,)) for node in nodes if node not in source.constant})


def _best_walk(source: Graph, partitioned: Graph, rules: KernelRules) -> tuple[Walk, dict[Node, Match]]:
    """Try whether merged duplicates or inserted kernels explain more calls, since the text records neither."""
    links = Links(source, partitioned, rules)
    has_unnamed = UNKNOWN in links.mentioned
    # A kernel of unknown name may replace operators or be inserted. It was inserted if then no operator is left over.
    is_surely_inserted = has_unnamed and not any(UNKNOWN in links.words(node, True) for node in source.operators)
    if is_surely_inserted and (found := _with_inserted(links)):
        return found
    walk = Walk(links)
    if any(_misfit(walk)) and (merged := Links(source, partitioned, rules, merge=True)).source.merged:
        walk = min(walk, Walk(merged), key=_misfit)
    is_tried = is_surely_inserted and walk.links is links
    if walk.unexplained and has_unnamed and not is_tried and (found := _with_inserted(walk.links)):
        return found
    return walk, _matches(walk)


def _with_inserted(links: Links) -> tuple[Walk, dict[Node, Match]] | None:
    """The walk that takes kernels of unknown name as inserted, if that explains everything."""
    links.vocabulary.insertable.add(UNKNOWN)
    walk = Walk(links)
    links.vocabulary.insertable.remove(UNKNOWN)
    matches = _matches(walk)
    return (walk, matches) if _is_complete(walk, matches) else None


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
            originals = [value for value in read if value in source.constant and value not in computed]
            originals = [value for value in originals if value.kind != "constant" or not value.op]
            if len(originals) == len(weights):
                yield from ((old, new) for old, new in zip(originals, weights, strict=True) if source.is_weight(old))


def _misfit(walk: Walk) -> tuple[int, int]:
    return len(walk.unexplained), sum(fit.cost for fit in walk.fits.values() if not fit.exact)


def _matches(walk: Walk) -> dict[Node, Match]:
    """An operator that no call holds is removed only if all that read it are accounted for, and did without it."""
    source, partitioned, vocabulary = walk.source, walk.partitioned, walk.links.vocabulary
    skipped = {node for fit in walk.fits.values() for node in fit.skipped}
    # A call that no source operator was found for may hold one that would otherwise count as folded or dead.
    calls = [c for c in (*walk.unexplained, *walk.inserted) if c in partitioned.constant or c not in partitioned.live]
    unmatched_words = {word for call in calls for word in vocabulary.readings(call)[0]}
    if any(node.kind == "operator" and node not in walk.holders for node in source.constant):
        unmatched_words |= {word for call in walk.fits for word in _spare_words(walk, call)} - vocabulary.insertable

    def is_gone(node: Node) -> bool:
        return not unmatched_words or unmatched_words.isdisjoint(walk.links.words(node, lenient=True))

    matches: dict[Node, Match] = {}
    settled: set[Node] = set()
    for node in reversed(source.nodes):
        if call := walk.holders.get(node):
            matches[node] = Match.onto(_evidence(walk, call), call)
            settled.add(node)
        elif parts := next((parts for parts in source.expansions(node) if parts[-1] in walk.holders), None):
            needed = {operand for part in parts if part in walk.holders for operand in part.operands} - source.constant
            if all(part in walk.holders or (part not in needed and is_gone(part)) for part in parts):
                calls = list({walk.holders[part]: None for part in parts if part in walk.holders})
                matches[node] = Match.onto("inferred", *calls)
                settled.add(node)
        elif not settled.issuperset(source.users[node]):
            continue
        elif node.kind != "operator":
            if node.kind == "projection":
                settled.add(node)
        elif node.function in walk.links.interface.functions or node in source.live:
            if node in skipped and (node not in source.constant or is_gone(node)):
                note = "has no effect"
            elif node not in source.live and is_gone(node):
                note = DEAD
            elif node in source.constant and is_gone(node):
                note = FOLDED
            else:
                continue
            matches[node] = Match("inferred", note=note)
            settled.add(node)
    return matches


def _spare_words(walk: Walk, call: Node) -> Counter[str]:
    """The operators that a kernel's name lists and its members do not explain, such as one of two merged duplicates."""
    explained = Counter(word for node in walk.fits[call].members for word in walk.links.words(node, lenient=True))
    return Counter(walk.links.vocabulary.readings(call)[0]) - explained


def _evidence(walk: Walk, call: Node) -> Evidence:
    if not walk.fits[call].exact:
        return "inferred"
    return "boundary" if call.kind == "opaque" else "structure"
