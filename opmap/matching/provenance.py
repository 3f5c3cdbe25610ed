"""Matching by the compiler's own record of what each operator was made from."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from opmap.errors import OpmapError
from opmap.graph import HOST, Graph, Node
from opmap.graph.analyses import constant_values, live_values
from opmap.graph.rules import Rules
from opmap.mapping import DEAD, FOLDED, Mapping, Match, Mismatch, Refusal, Wording
from opmap.matching.pairing import NOT_PARTITIONED, check_roles
from opmap.matching.untraced import adopt
from opmap.wording import count

_MOST_PARTS = 4


class Dialect(NamedTuple):
    """What the matcher must know of the operators, beside the graph's rules."""

    stem: Callable[[Node], str]  # its name as the rules have it
    writes: Callable[[Node], bool]  # whether it changes its first operand in place
    has_effects: Callable[[Node], bool]  # whether it may have to run even if its result is not used
    keeps_size: Callable[[Node, Node], bool]  # whether a part must have as many elements as its source operator
    differs: Callable[[Node, Node], str | None]  # an argument that an operator and its part do not share, in words
    wording: Wording  # of the partitioners' reasons


def match_provenance(source: Graph, partitioned: Graph, dialect: Dialect) -> Mapping:
    check_roles(source, partitioned)
    mapping = Mapping(source, partitioned)
    parts, doubtful, unmatched = _trace(mapping, dialect)
    adopters = _adopt_untraced(mapping, parts, doubtful, dialect)
    _check(mapping, parts, unmatched)
    live = live_values([*source.all_outputs, *filter(dialect.has_effects, source.operators)])
    constant = constant_values(source, source.rules)
    for node in source.operators:
        if node in parts and node not in doubtful:
            mapping.matches[node] = _tracked(parts[node], source.rules, dialect)
            mapping.matches[node].evidence = "inferred" if node in adopters else "tracked"
        elif node not in doubtful and (vanished := _vanished(node, mapping, live, constant, dialect)):
            mapping.matches[node] = vanished
    for node in reversed(source.operators):  # a view that is only written through becomes part of the write
        match, view = mapping.matches.get(node), node.operands[0] if node.operands else node
        writes = match and (dialect.writes(node) or match.folded_into)
        unexplained = view.kind == "operator" and view not in mapping.matches and view not in doubtful
        if match and writes and unexplained and dialect.stem(view) in source.rules.removable:
            mapping.matches[view] = replace(match, evidence="inferred", counterparts=(), folded_into=node, note=None)
    if foreign := [part for part in mapping.inserted if part in unmatched]:
        cause = f"the second file has {count(len(foreign), 'operator')} that the first lacks, such as {foreign[0].op}"
        mapping.mismatches.append(Mismatch(cause, tuple(n for n in source.operators if n not in mapping.matches)))
    add_refusals(mapping, dialect)
    if not partitioned.is_partitioned:
        mapping.record.notes.append(NOT_PARTITIONED)
    return mapping


def add_refusals(mapping: Mapping, dialect: Dialect) -> None:
    """Give each source operator the reasons why its parts stayed on the host."""
    for node, match in mapping.matches.items():
        on_host = [part for part in match.counterparts if part.placement.region is None]
        reasons: dict[str, list[str]] = {}
        for part in on_host:
            if part.refusal:
                reasons.setdefault(part.refusal, []).append(dialect.stem(part))
        if reasons:
            joined = "; ".join(
                text if len(stems) == len(on_host) else f"{_some(stems)}: {text}" for text, stems in reasons.items()
            )
            mapping.record.reasons[node] = Refusal.classify(joined, dialect.wording)


def _trace(mapping: Mapping, dialect: Dialect) -> tuple[dict[Node, list[Node]], set[Node], set[Node]]:
    """Each source operator's parts; those whose record cannot be trusted; and the parts of some other model."""
    source, partitioned = mapping.source, mapping.partitioned
    owners = {node.tensor: node for node in source.nodes if node.tensor}
    copies = Counter(node.tensor for node in source.nodes)
    parts: dict[Node, list[Node]] = {}
    doubtful, unmatched = {node for node in source.operators if copies[node.tensor] > 1}, set[Node]()
    for part in partitioned.operators:
        found = _makers(part, owners)
        if dialect.stem(part) in source.rules.insertable:  # a quantiser notes what it observed as the origin
            found = [node for node in found if dialect.stem(node) in source.rules.insertable]
        elif all(_contradicts(node, part, dialect) for node in found) and (found or part.name or part.location):
            unmatched.add(part)
            doubtful.update(found)
            found = []
        elif len(found) == 1 and (cause := dialect.differs(found[0], part)):
            mapping.mismatches.append(Mismatch(cause, (found[0],)))
            doubtful.update(found)
        for node in found:
            parts.setdefault(node, []).append(part)
        if not any(node.kind == "operator" for node in found):
            mapping.inserted.append(part)
    return parts, doubtful, unmatched


def _adopt_untraced(
    mapping: Mapping, parts: dict[Node, list[Node]], doubtful: set[Node], dialect: Dialect
) -> set[Node]:
    """Returns the operators that have no other parts. A pass's own operators have no line of the model's code."""

    def converts(node: Node) -> bool:
        return dialect.stem(node) in mapping.source.rules.insertable

    untraced = {part for part in mapping.inserted if not part.location and not converts(part)}
    if not untraced or doubtful:
        return set()
    owners = {part: node for node, made in parts.items() for part in made if node.kind == "operator"}
    adopted = list(adopt(mapping.source, mapping.partitioned, owners, untraced, converts))
    adopters = {node for node, _ in adopted if node not in parts}
    for node, found in adopted:
        parts.setdefault(node, []).extend(found)
    taken = {part for _, found in adopted for part in found}
    mapping.inserted = [part for part in mapping.inserted if part not in taken]
    return adopters


def _makers(part: Node, owners: dict[str, Node]) -> list[Node]:
    """The source nodes that an operator was made from: several if they were fused."""
    found: list[Node] = []
    explained: set[str] = set()  # what those nodes were made from in turn
    for key in (part.tensor or "", *part.origins):
        if key in owners and key not in explained:
            found.append(owners[key])
            explained.update(owners[key].origins, [key])
    return found


def _contradicts(node: Node, part: Node, dialect: Dialect) -> bool:
    """Whether only their names link the two. Another model has the same names for other operators."""
    if node.name and part.name and node.name != part.name:
        return True
    sizes = [other.type.elements if other.type else None for other in (node, part)]
    return None not in sizes and sizes[0] != sizes[1] and dialect.keeps_size(node, part)


def _check(mapping: Mapping, parts: dict[Node, list[Node]], unmatched: set[Node]) -> None:
    source, partitioned = mapping.source, mapping.partitioned
    traced = {part for made in parts.values() for part in made}
    if len(unmatched - traced) > len(traced) or (not traced and source.operators and mapping.inserted):
        raise OpmapError(
            f"{source.origin} and {partitioned.origin} are not from one build: only {len(traced):,} of the second's "
            f"{count(len(partitioned.operators), 'operator')} lead back to the first; save both in one run"
        )


def _vanished(node: Node, mapping: Mapping, live: set[Node], constant: set[Node], dialect: Dialect) -> Match | None:
    """What became of an operator that nothing was made from. A pass may have fused it without saying so."""
    rules, first = mapping.source.rules, node.operands[0] if node.operands else None
    if dialect.stem(node) in rules.removable and first and first.type == node.type:
        return Match("tracked")
    if node not in live and node.type:
        return Match("inferred", note=DEAD)
    if node in constant and node.operands:
        return Match("inferred", note=FOLDED)
    if (
        first
        and dialect.stem(first) in rules.folds_into_producer.get(dialect.stem(node), ())
        and first in mapping.matches
    ):
        return Match("inferred", mapping.matches[first].placements, folded_into=first)
    return None


def _tracked(parts: list[Node], rules: Rules, dialect: Dialect) -> Match:
    match = Match.onto("tracked", *parts)
    stems: dict[str, dict[str, None]] = {}
    for part in parts:
        stems.setdefault(part.placement.target, {})[dialect.stem(part)] = None
    if len(stems) > 1:
        match.note = "split into " + " and ".join(f"{_some(names)} on {target}" for target, names in stems.items())
        work = {target: max(_work(name, rules) for name in names) for target, names in stems.items()}
        match.mostly_host = work.pop(HOST, 0) > max(work.values())
    return match


def _work(name: str, rules: Rules) -> int:
    """Ranks products above other arithmetic, and that above moving data."""
    return 2 if name in rules.landmarks else int(rules.removable.isdisjoint([name, name.removesuffix("_copy")]))


def _some(stems: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(stems))
    return ", ".join([*distinct[:_MOST_PARTS], "..."][: len(distinct)])
