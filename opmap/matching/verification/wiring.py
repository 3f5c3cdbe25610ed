"""Operators that both graphs have, but that read other values."""

from collections import Counter
from collections.abc import Container, Hashable, Iterator

from opmap.graph import Node
from opmap.graph.analyses import ValueNumbers, live_values
from opmap.mapping import Mismatch
from opmap.matching.verification.traces import MOST_SKIPPED, Traces

_CAUSE = "other values are read in the compiled model"


def rewired(traces: Traces) -> Iterator[Mismatch]:
    """Find paired operators that read other values in the compiled model.

    A pass may skip an operand that can vanish, but must then read the value behind it.
    """
    users = {
        user: None
        for user, operand, instead in traces.found.rewired
        if operand.op not in traces.rules.folds_into_consumer
        if not traces.can_vanish(operand)
        or all(_behind(traces, operand).isdisjoint(_behind(traces, n)) for n in instead)
    }
    if users:
        yield Mismatch(_CAUSE, (*users,))


def _behind(traces: Traces, node: Node) -> set[Node]:
    """A source value, and those that it may be once the operators that can vanish are gone."""
    values = {node}
    for _ in range(2 * MOST_SKIPPED):
        varying = _varying(traces, node)
        if not varying or not (node.kind == "projection" or traces.can_vanish(node)):
            break
        values.add(node := varying[0])
    return values


def bypassed(traces: Traces) -> Iterator[Mismatch]:
    """Operators that no output of the source needs, though one of the compiled model does."""
    mapping, live = traces.mapping, live_values(traces.mapping.source.all_outputs)
    dead = [node for node in mapping.matches if node not in live and node not in traces.found.constant]
    if dead := [node for node in dead if node.op not in traces.known.movable]:
        shared = {other for node, match in mapping.matches.items() if node in live for other in match.counterparts}
        needed = live_values(mapping.partitioned.all_outputs) - shared
        if used := [node for node in dead if not needed.isdisjoint(mapping.matches[node].counterparts)]:
            yield Mismatch("used in the compiled model, but not in the source", tuple(used))


def moved(traces: Traces) -> Iterator[Mismatch]:
    """Find unpaired operators that read other values in the compiled model.

    This applies only if both graphs have the same unpaired operators: then no rewrite ran, and dataflow must agree.
    """
    found, mapping = traces.found, traces.mapping
    if not _has_same_operators(traces):
        return
    unknown = [node for node in mapping.source.operators if node not in mapping.matches and node not in found.constant]
    if not unknown:
        return
    matched = {other: other for match in mapping.matches.values() for other in match.counterparts}
    calls = _unmatched_calls(traces, matched)
    if not _correspond_one_to_one(traces, unknown, calls):
        return
    partners = {node: match.counterparts[0] for node, match in mapping.matches.items() if len(match.counterparts) == 1}
    numbers = ValueNumbers()
    ours, theirs = _numbered(traces, unknown, partners, numbers), _numbered(traces, calls, matched, numbers)
    first = _first_differences(ours, theirs) if ours and theirs else []
    if first and traces.known.movable.isdisjoint(node.op for node in first):
        yield Mismatch(_CAUSE, tuple(first))


def _has_same_operators(traces: Traces) -> bool:
    """Whether the lost and the gained operators are of the same types, none of which a known pass moves."""
    found = traces.found
    lost, gained = (Counter(n.op for n in nodes if n not in found.constant) for nodes in (found.lost, found.gained))
    return lost == gained and traces.known.movable.isdisjoint(lost)


def _unmatched_calls(traces: Traces, matched: Container[Node]) -> list[Node]:
    return [
        node
        for node in traces.mapping.partitioned
        if node.kind in ("operator", "opaque") and node not in matched and node not in traces.found.constant
        if node.op not in traces.rules.annotations
    ]


def _correspond_one_to_one(traces: Traces, operators: list[Node], calls: list[Node]) -> bool:
    """Whether each call can be one whole operator, going by their numbers of operands.

    A kernel may hold several operators or a part of one, or leave out an operand of which only the shape is read.
    """
    ours, theirs = (Counter(len(_varying(traces, node)) for node in nodes) for nodes in (operators, calls))
    return ours == theirs and not any(node.op in traces.rules.lowerings for node in operators)


def _first_differences(ours: dict[Node, int], theirs: dict[Node, int]) -> list[Node]:
    """Return the source operators whose value number the calls lack, unless an operand's is lacking too."""
    surplus = Counter(ours.values()) - Counter(theirs.values())
    differing = {node for node, number in ours.items() if number in surplus}
    return [node for node in ours if node in differing and differing.isdisjoint(node.operands)]


def _numbered(traces: Traces, nodes: list[Node], partners: dict[Node, Node], table: ValueNumbers) -> dict[Node, int]:
    """Value numbers by data flow alone, from the paired values on. Empty if the nodes read any other value."""
    numbers: dict[Node, int] = {}
    for node in nodes:
        read: set[Hashable] = set()
        for value in _varying(traces, node):
            for _ in range(MOST_SKIPPED):
                if value.operands and (value.kind == "projection" or value.op in traces.rules.annotations):
                    value = value.operands[0]
            if value.kind != "input" and value not in numbers and value not in partners:
                return {}
            read.add(numbers.get(value, partners.get(value)))
        numbers[node] = table[frozenset(read)]
    return numbers


def _varying(traces: Traces, node: Node) -> list[Node]:
    return [operand for operand in node.operands if operand not in traces.found.constant]
