"""Matching where the partitioned graph calls kernels: generated code whose name lists the operators in it.

A *word* is one operator's name within a kernel's, as `relu` is in `fused_conv2d_relu`. A *fit* is a set of source
operators that a call can hold (`fitting`): it uses up the name, keeps its inner values to itself, and reads what the
call's operands can be (`graph_pair`). The *walk* goes back from the outputs, and chooses a fit for every call.

Each assumed rewrite, such as a decomposition or an inserted cast, has a cost. The cheapest fit wins, counting the calls
before it and the order in which the kernel reads its buffers. Of equal fits only the common operators are placed.
Where nothing fits, the walk goes on forwards from matched values, and restarts at calls of a unique kind and type. An
incomplete result is checked against a walk from the inputs.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from opmap.graph import HOST, Evidence, Graph, Node, Placement
from opmap.graph.analyses import grouped
from opmap.mapping import DEAD, FOLDED, Mapping, Match
from opmap.matching.kernels.crosscheck import cross_check
from opmap.matching.kernels.differences import find_differences
from opmap.matching.kernels.graph_pair import GraphPair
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
        matches.pop(walk.source.operator_of.get(node, node), None)
    mapping = Mapping(source, partitioned, inserted=walk.inserted, twins=dict(_weights(walk)))
    for node in source.operators:
        first = walk.source.merged.get(node, node)
        if match := matches.get(first):
            is_merged = first is not node and match.placements
            mapping.matches[node] = replace(match, evidence="inferred", folded_into=first) if is_merged else match
    mapping.bound = walk.graphs.interface.bound
    missing = [name for name in source.outputs if name not in walk.graphs.interface.functions]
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
    """Give a target, without a region, to unmatched operators that may be in any of several calls.

    Those calls must all be on that target, and their names must list every operator of that type.
    """
    source, vocabulary = walk.source, walk.graphs.vocabulary
    unknown = [node for node in mapping.source.operators if node not in mapping.matches and node in source.live]
    # A call that nothing fits comes from a rewrite, and not from a choice among look-alikes.
    if not unknown or (walk.unexplained and not walk.incomplete):
        return
    calls = {*walk.unexplained, *(walk.call_of[node] for node in unknown if node in walk.call_of)}
    targets = _targets_by_word(calls, vocabulary)
    if UNKNOWN in targets:
        return
    members = {*unknown, *(node for call in calls if call in walk.fits for node in walk.fits[call].members)}
    wanted = Counter(vocabulary.spellings(node)[0] for node in members)
    for words, nodes in grouped(unknown, vocabulary.spellings).items():
        found = [target for word in words for target in targets.get(word, ())]
        if len(found) >= wanted[words[0]] and len(set(found)) == 1 and HOST not in found:
            place = Placement(found[0], None, None, None)
            mapping.matches.update({node: Match("inferred", (place,)) for node in nodes if node not in source.constant})


def _targets_by_word(calls: set[Node], vocabulary: Vocabulary) -> dict[str, list[str]]:
    """Return the call's target for each time that a word occurs in a call's name."""
    targets: defaultdict[str, list[str]] = defaultdict(list)
    for call in calls:
        for word in vocabulary.readings(call)[0]:
            targets[word].append(call.placement.target)
    return targets


def _best_walk(source: Graph, partitioned: Graph, rules: KernelRules) -> tuple[Walk, dict[Node, Match]]:
    """Walk the graphs, and return the walk with its matches.

    The text does not record whether duplicates were merged or kernels inserted, so each is tried if calls stay
    unexplained.
    """
    graphs = GraphPair(source, partitioned, rules)
    has_unnamed = UNKNOWN in graphs.mentioned
    # A kernel of unknown name may replace operators or be inserted. It was inserted if then no operator is left over.
    is_surely_inserted = has_unnamed and not any(UNKNOWN in graphs.words(node, True) for node in source.operators)
    if is_surely_inserted and (found := _with_inserted(graphs)):
        return found
    walk = Walk(graphs)
    if any(_misfit(walk)) and (merged := GraphPair(source, partitioned, rules, merge=True)).source.merged:
        walk = min(walk, Walk(merged), key=_misfit)
    is_tried = is_surely_inserted and walk.graphs is graphs
    if walk.unexplained and has_unnamed and not is_tried and (found := _with_inserted(walk.graphs)):
        return found
    return walk, _matches(walk)


def _with_inserted(graphs: GraphPair) -> tuple[Walk, dict[Node, Match]] | None:
    """Walk again with kernels of unknown name taken as inserted. Return None unless that explains everything."""
    graphs.vocabulary.insertable.add(UNKNOWN)
    walk = Walk(graphs)
    graphs.vocabulary.insertable.remove(UNKNOWN)
    matches = _matches(walk)
    return (walk, matches) if _is_complete(walk, matches) else None


def _is_complete(walk: Walk, matches: dict[Node, Match]) -> bool:
    return not walk.unexplained and all(node in matches for node in walk.source.nodes if node.kind == "operator")


def _weights(walk: Walk) -> Iterator[tuple[Node, Node]]:
    """Pair the source's weights, which are printed without types, with the typed operands of the kernels."""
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
    """Return a score for comparing walks: the number of unexplained calls, then the cost of inexact fits."""
    return len(walk.unexplained), sum(fit.cost for fit in walk.fits.values() if not fit.exact)


def _matches(walk: Walk) -> dict[Node, Match]:
    """Match each source operator to the calls that hold it, or else mark it as removed if that is certain.

    An operator is removed only if all its users are accounted for, so users are taken first.
    """
    source, removals = walk.source, _Removals(walk)
    matches: dict[Node, Match] = {}
    settled: set[Node] = set()
    for node in reversed(source.nodes):
        match = None
        if call := walk.call_of.get(node):
            match = Match.onto(_evidence(walk, call), call)
        elif parts := next((parts for parts in source.expansions(node) if parts[-1] in walk.call_of), None):
            match = _match_parts(walk, parts, removals)
        elif settled.issuperset(source.users[node]):
            if node.kind == "projection":
                settled.add(node)
            elif note := removals.reason(node):
                match = Match("inferred", note=note)
        if match:
            matches[node] = match
            settled.add(node)
    return matches


def _match_parts(walk: Walk, parts: list[Node], removals: "_Removals") -> Match | None:
    """Match a decomposed operator to the calls that hold its parts. Return None if a part is unaccounted for."""
    held = [part for part in parts if part in walk.call_of]
    needed = {operand for part in held for operand in part.operands} - walk.source.constant
    if any(part in needed or not removals.is_absent(part) for part in parts if part not in walk.call_of):
        return None
    return Match.onto("inferred", *dict.fromkeys(walk.call_of[part] for part in held))


class _Removals:
    """Tells whether the compiler removed an operator that no call was found for."""

    def __init__(self, walk: Walk) -> None:
        self._walk = walk
        self._skipped = {node for fit in walk.fits.values() for node in fit.skipped}
        self._unmatched_words = _unmatched_words(walk)

    def is_absent(self, node: Node) -> bool:
        """Whether no unmatched word in a call's name can stand for the operator."""
        words = self._unmatched_words
        return not words or words.isdisjoint(self._walk.graphs.words(node, lenient=True))

    def reason(self, node: Node) -> str | None:
        """Return why an operator was removed, or None if it may still run."""
        source, functions = self._walk.source, self._walk.graphs.interface.functions
        if node.kind != "operator" or (node.function not in functions and node not in source.live):
            return None
        if node in self._skipped and (node not in source.constant or self.is_absent(node)):
            return "has no effect"
        if node not in source.live and self.is_absent(node):
            return DEAD
        return FOLDED if node in source.constant and self.is_absent(node) else None


def _unmatched_words(walk: Walk) -> set[str]:
    """Return the unexplained words in calls' names that may stand for an operator which looks folded or dead."""
    partitioned, vocabulary = walk.partitioned, walk.graphs.vocabulary
    calls = [c for c in (*walk.unexplained, *walk.inserted) if c in partitioned.constant or c not in partitioned.live]
    words = {word for call in calls for word in vocabulary.readings(call)[0]}
    if any(node.kind == "operator" and node not in walk.call_of for node in walk.source.constant):
        words |= {word for call in walk.fits for word in _spare_words(walk, call)} - vocabulary.insertable
    return words


def _spare_words(walk: Walk, call: Node) -> Counter[str]:
    """The operators that a kernel's name lists and its members do not explain, such as one of two merged duplicates."""
    explained = Counter(word for node in walk.fits[call].members for word in walk.graphs.words(node, lenient=True))
    return Counter(walk.graphs.vocabulary.readings(call)[0]) - explained


def _evidence(walk: Walk, call: Node) -> Evidence:
    if not walk.fits[call].exact:
        return "inferred"
    return "boundary" if call.kind == "opaque" else "structure"
