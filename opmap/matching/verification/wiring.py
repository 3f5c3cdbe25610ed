"""Operators that both graphs have, but that read other values."""

from collections import Counter
from collections.abc import Hashable, Iterator

from opmap.graph import Node
from opmap.graph.analyses import ValueNumbers, live_values
from opmap.mapping import Mismatch
from opmap.matching.verification.traces import MOST_SKIPPED, Traces

_CAUSE = "other values are read in the compiled model"


def rewired(traces: Traces) -> Iterator[Mismatch]:
    """Among paired operators. A pass may skip an operand that can vanish, but only for the value behind it."""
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
    """Among unpaired operators, if both graphs have the same ones: then no rewrite ran, and data flow must agree."""
    found, mapping = traces.found, traces.mapping
    lost, gained = ([node for node in nodes if node not in found.constant] for nodes in (found.lost, found.gained))
    kinds = Counter(node.op for node in lost)
    if kinds != Counter(node.op for node in gained) or not traces.known.movable.isdisjoint(kinds):
        return
    unknown = [node for node in mapping.source.operators if node not in mapping.matches and node not in found.constant]
    if not unknown:
        return
    matched = {other: other for match in mapping.matches.values() for other in match.counterparts}
    calls = [
        node
        for node in mapping.partitioned
        if node.kind in ("operator", "opaque") and node not in matched and node not in found.constant
        if node.op not in traces.rules.annotations
    ]
    # A kernel may hold several operators or a part of one, or leave out an operand of which only the shape is read.
    arities = [Counter(len(_varying(traces, node)) for node in nodes) for nodes in (unknown, calls)]
    if arities[0] != arities[1] or any(node.op in traces.rules.lowerings for node in unknown):
        return
    partners = {node: match.counterparts[0] for node, match in mapping.matches.items() if len(match.counterparts) == 1}
    numbers = ValueNumbers()
    ours, theirs = _numbered(traces, unknown, partners, numbers), _numbered(traces, calls, matched, numbers)
    if ours and theirs:
        surplus = Counter(ours.values()) - Counter(theirs.values())
        differing = {node for node in unknown if ours[node] in surplus}
        first = [node for node in unknown if node in differing and differing.isdisjoint(node.operands)]
        if first and traces.known.movable.isdisjoint(node.op for node in first):
            yield Mismatch(_CAUSE, tuple(first))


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
