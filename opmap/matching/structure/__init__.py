"""Matching two graphs whose operators are all visible, looking through annotations and packed tensors (`view`).

1. Walk in lock step from the outputs (`pairs`). Operand order tells identical blocks apart. Without rewrites, this
   pairs everything.
2. Align each gap, the unpaired nodes between the same pairs (`alignment`). Both sides are put in depth-first order, and
   labelled by kind, stable attributes and size. Keep the pairs that every longest common subsequence has and data flow
   supports, and repeat in the smaller gaps. Layer names break ties.
3. Explain the rest by the format's `Rules` (`rewrites`): constants are folded, a dropout is removed, a pad or batch
   norm joins its convolution, a normalisation becomes arithmetic, a run of reshapes merges.
4. Drop the pairs between two close unexplained gaps, where a look-alike may have moved in (`doubts`).
"""

from collections import defaultdict

from opmap.graph import Graph, Node
from opmap.mapping import DEAD, Mapping, Match
from opmap.matching.interface import pair_interfaces
from opmap.matching.structure.alignment import Aligner
from opmap.matching.structure.doubts import drop_doubtful, place_on_targets
from opmap.matching.structure.gaps import Gap, find_gaps
from opmap.matching.structure.pairs import Edge, Pairs, zip_edges
from opmap.matching.structure.rewrites import Explainer
from opmap.matching.structure.view import Packing, View
from opmap.matching.verification import Differences, KnownRewrites, Rewired, verify


def match_structure(
    source: Graph, partitioned: Graph, known: KnownRewrites | None, packing: Packing | None = None
) -> Mapping:
    """The match is verified against `known`, unless that is None because both graphs are surely of one build.

    `packing` is the partitioned graph's, if the compiler joins the tensors that cross a boundary.
    """
    interface = pair_interfaces(source, partitioned)
    before, after = View(source, interface.bound, {}), View(partitioned, (), packing or {})
    pairs, mapping = Pairs(before, after, interface), Mapping(source, partitioned, bound=interface.bound)
    outputs = [
        edge
        for first, second in interface.functions.items()
        for edge in zip_edges(None, before.outputs[first], after.outputs[second])
    ]
    is_rewritten = not _walk(pairs, outputs)
    gaps = Aligner(pairs).close(find_gaps(pairs, outputs)) if is_rewritten else []
    in_step = _in_step(pairs, outputs) if is_rewritten else pairs.partners
    unused = _pair_unused(pairs, gaps)
    for node in source.operators:
        if partners := pairs.partners.get(node):
            mapping.matches[node] = Match.onto("structure" if node in in_step else "inferred", *partners)
    explainer = Explainer(pairs, mapping)
    for gap in gaps:
        explainer.explain(gap)
    mapping.matches.update({node: Match("inferred", note=DEAD) for node in unused})
    _match_markers(pairs, mapping)
    mapping.inserted += [node for node in after.packing if node.kind == "operator"]
    mapping.inserted.sort(key=lambda node: node.line)
    mapping.twins = _twins(pairs, gaps)
    if known and is_rewritten:
        verify(mapping, _differences(pairs, gaps), known)
    drop_doubtful(pairs, gaps, mapping)
    if not mapping.mismatches:
        place_on_targets(pairs, gaps, mapping)
    return mapping


def _differences(pairs: Pairs, gaps: list[Gap]) -> Differences:
    source, partitioned, partners = pairs.source, pairs.partitioned, pairs.partners
    before, after = set().union(*(gap.before for gap in gaps)), set().union(*(gap.after for gap in gaps))
    return Differences(
        [(node, other) for node in source.graph.operators for other in partners.get(node, ())],
        [node for node in source.graph.operators if node in before],
        [node for node in partitioned.graph.operators if node in after],
        source.constant | partitioned.constant,
        _rewired(pairs, gaps),
    )


def _rewired(pairs: Pairs, gaps: list[Gap]) -> list[Rewired]:
    """List each operand of a paired operator in whose place the partner reads another paired value."""
    source, partitioned, partners = pairs.source, pairs.partitioned, pairs.partners
    origins: defaultdict[Node, list[Node]] = defaultdict(list)
    for node, others in partners.items():
        for other in others:
            origins[other].append(node)
    rewired = []
    for user in {edge.user: None for gap in gaps for edge in gap.edges}:
        if user and user.kind == "operator" and len(partners[user]) == 1 and partners[user][0].op == user.op:
            ours, theirs = source.varying(user), partitioned.varying(partners[user][0])
            if len(ours) == len(theirs) and all(map(partners.get, ours)) and pairs.taken.issuperset(theirs):
                orders = [theirs, theirs[::-1]] if user.op in source.rules.commutative else [theirs]
                unread = [[pair for pair in zip(ours, order, strict=True) if not pairs.has(*pair)] for order in orders]
                rewired += [Rewired(user, operand, origins[other]) for operand, other in min(unread, key=len)]
    return rewired


def _walk(pairs: Pairs, outputs: list[Edge]) -> bool:
    """Whether the lock-step walk alone pairs everything, as it does where nothing was rewritten."""
    budget = 4 * (len(pairs.source.graph) + len(pairs.partitioned.graph))
    return all(len(old) == len(new) == 1 and pairs.walk(old[0], new[0], budget)[0] for _, old, new in outputs)


def _in_step(pairs: Pairs, outputs: list[Edge]) -> set[Node]:
    """The source nodes that the outputs lead to without a rewrite on the way."""
    reached: set[Node] = set()
    pending = [pair for edge in outputs for pair in zip(edge.before, edge.after, strict=False)]
    while pending:
        before, after = pending.pop()
        if before not in reached and before.op == after.op and pairs.has(before, after):
            reached.add(before)
            pending += zip(pairs.source.operands(before), pairs.partitioned.operands(after), strict=False)
    return reached


def _pair_unused(pairs: Pairs, gaps: list[Gap]) -> list[Node]:
    """Pair the operators that no output needs. Returns those of the source that the compiler dropped."""
    source, partitioned = pairs.source, pairs.partitioned
    needed = set(pairs.partners).union(source.through, *(gap.before for gap in gaps))
    if not (before := [node for node in source.graph.operators if node not in needed]):
        return []
    known = pairs.taken.union(partitioned.through, partitioned.packing, *(gap.after for gap in gaps))
    after = [node for node in partitioned.graph.operators if node not in known]
    Aligner(pairs).close(find_gaps(pairs, [Edge(None, before, after)]))
    if any(node not in pairs.taken for node in after):
        return []
    return [node for node in before if node not in pairs.partners]


def _match_markers(pairs: Pairs, mapping: Mapping) -> None:
    """A marker goes with the value that it marks."""
    source, partitioned = pairs.source, pairs.partitioned
    kept: defaultdict[tuple[Node, str], list[Node]] = defaultdict(list)
    for marker in partitioned.markers:
        kept[partitioned.through[marker], marker.op].append(marker)
    kinds, used = {marker.op for marker in partitioned.markers}, set()
    for marker in source.markers:
        values = pairs.partners.get(source.through[marker], ())
        found = [other for value in values for other in kept[value, marker.op]]
        used.update(found)
        if len({other.placement for other in found}) == 1:
            mapping.matches[marker] = Match.onto("inferred", *found)
        elif not found and (values or marker.op not in kinds):
            mapping.matches[marker] = Match("inferred", note="a marker, which generates no code")
    insertable = partitioned.rules.insertable
    mapping.inserted += [node for node in partitioned.markers if node.op in insertable and node not in used]


def _twins(pairs: Pairs, gaps: list[Gap]) -> dict[Node, Node]:
    """Paired values have one type, unless the compiler changed a layout, a shape or a precision on the way to them."""
    view = pairs.partitioned
    changed = {
        node for gap in gaps for node in gap.after if node.op in view.rules.insertable and node not in view.constant
    }
    for node in view.graph if changed else ():
        if not changed.isdisjoint(view.operands(node)):
            changed.add(node)
    return pairs.weights | {node: others[0] for node, others in pairs.partners.items() if others[0] not in changed}
