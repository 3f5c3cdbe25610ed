"""What is certain around gaps that no rule explains: less than the alignment says, but sometimes the target."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from networkx.utils import UnionFind

from opmap.graph import HOST, Node, Placement
from opmap.mapping import Mapping, Match
from opmap.matching.structure.gaps import Gap
from opmap.matching.structure.pairs import Pairs
from opmap.matching.structure.view import View

_REACH = 8  # operators in a row, up to which their being alike may be chance


def drop_doubtful(pairs: Pairs, gaps: list[Gap], mapping: Mapping) -> None:
    """Make operators unknown if unexplained rewrites close by may have put a look-alike in their place."""
    unexplained = {gap for gap in gaps if any(n not in mapping.matches for n in _operators(pairs.source, gap.before))}
    if not unexplained:
        return
    doubtful = {*_shifted(pairs, gaps, unexplained), *_swapped(pairs, gaps, unexplained)}
    # Of two equal operators in a row, either may be the partner of a doubtful one.
    origins = {other: node for node, others in pairs.partners.items() for other in others} if doubtful else {}
    for other in [other for node in doubtful for other in pairs.partners.get(node, ())]:
        neighbours = (*other.operands, *pairs.partitioned.graph.users(other))
        doubtful.update(origins[each] for each in neighbours if each.op == other.op and each in origins)
    for node in doubtful:
        mapping.matches.pop(node, None)


def _shifted(pairs: Pairs, gaps: list[Gap], unexplained: set[Gap]) -> Iterator[Node]:
    """Yield the paired operators between a gap that gains operators and one that loses some: they may be shifted."""
    source = pairs.source
    ends = {edge.user: gap for gap in gaps for edge in gap.edges if edge.user}
    growth = {gap: len(_operators(pairs.partitioned, gap.after)) - len(_operators(source, gap.before)) for gap in gaps}
    shifted: set[Gap] = set()
    for gap in gaps:
        kinds = {node.op for node in (*gap.before, *gap.after)}
        inputs = {*gap.results_before, *(operand for node in gap.before for operand in source.varying(node))}
        inputs -= gap.before
        for path in _paths(source, inputs):
            other = ends.get(path[-1])
            if other is gap and gap in unexplained:  # so the gap lies both before and after the path
                yield from (node for node in path if node.op in kinds or node.op not in source.rules.landmarks)
            elif other and growth[other] * growth[gap] < 0 and (gap in unexplained or other in unexplained):
                yield from path
                shifted.update((gap, other))
    yield from (node for gap in shifted for node in (*gap.before, *gap.results_before))


def _swapped(pairs: Pairs, gaps: list[Gap], unexplained: set[Gap]) -> Iterator[Node]:
    """A swap of a sum's branches cannot show if both were rewritten, or if one now looks like the other."""
    source = pairs.source
    rewritten = set().union(*(gap.before for gap in gaps))
    for user in {edge.user for gap in unexplained for edge in gap.edges if edge.user}:
        operands = source.varying(user)
        are_alike = len({operand.op for operand in pairs.partitioned.varying(pairs.partners[user][0])}) == 1
        is_hidden = len(rewritten.intersection(operands)) >= (1 if are_alike else 2)
        if is_hidden and len(operands) == 2 and user.op in source.rules.commutative:
            left, right = (_branch(source, operand) for operand in operands)
            if {source.family(node) for node in left} & {source.family(node) for node in right}:
                yield from left | right


def place_on_targets(pairs: Pairs, gaps: list[Gap], mapping: Mapping) -> None:
    """Give a target to each connected run of unmatched arithmetic, if all that took its place is on that target.

    Passes reorder, split and copy arithmetic, so its operators often cannot be paired one by one.
    """
    source, rules = pairs.source, pairs.source.rules
    unknown = _operators(source, [node for node in source.graph.operators if node not in mapping.matches])
    touching: defaultdict[Node | None, set[Gap]] = defaultdict(set)
    for gap in gaps if unknown else ():
        for node in (*gap.before, *gap.results_before, *(edge.user for edge in gap.edges)):
            touching[node].add(gap)
    joined = UnionFind(unknown)
    for node in unknown:
        joined.union(node, *(operand for operand in source.varying(node) if operand in joined.parents))
    for run in joined.to_sets():
        is_arithmetic = all(node.op in rules.lowerings or source.family(node) in rules.commutative for node in run)
        if is_arithmetic and (target := _replacement_target(pairs, run, set().union(*map(touching.__getitem__, run)))):
            mapping.matches.update({node: Match("inferred", (Placement(target, None, None, None),)) for node in run})


def _replacement_target(pairs: Pairs, run: set[Node], gaps: set[Gap]) -> str | None:
    """Return the one accelerator of the operators that took a run's place, provided that they can do all its work."""
    source = pairs.source
    made = {other for gap in gaps for other in gap.after}
    new = _operators(pairs.partitioned, made.union(*(pairs.partners.get(node, ()) for node in run)))
    lost = Counter(source.family(node) for node in run if node.op not in source.rules.lowerings)
    lost.subtract(map(pairs.partitioned.family, new))
    target, *others = {node.placement.target for node in new} or {HOST}
    return target if target != HOST and not others and not +lost and len(new) >= len(run) else None


def _operators(view: View, nodes: Iterable[Node]) -> list[Node]:
    """Select the operators that depend on the model's input, and that no compiler adds on its own."""
    return [n for n in nodes if n.kind == "operator" and n not in view.constant and n.op not in view.rules.insertable]


def _branch(source: View, last: Node) -> set[Node]:
    """The values within reach that lead only to this one."""
    return {path[-1] for path in _paths(source, {last}) if all(len(source.graph.users(node)) == 1 for node in path)}


def _paths(source: View, starts: set[Node]) -> Iterator[list[Node]]:
    """A shortest way back from the starts to each value that is within reach."""
    paths, seen = [[node] for node in sorted(starts, key=lambda node: node.line)], set(starts)
    for path in paths:  # grows
        yield path
        for operand in source.varying(path[-1]) if len(path) < _REACH else ():
            if operand not in seen:
                seen.add(operand)
                paths.append([*path, operand])
