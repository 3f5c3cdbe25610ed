"""Operators that stayed behind only because a neighbour did."""

from opmap.analysis.flow import Flow
from opmap.graph import HOST
from opmap.graph.vocabulary import base_name

# What finishes a convolution or a matrix product in every back end's patterns.
_EPILOGUES = ("biasadd", "requantize")
_ACTIVATIONS = ("clip", "relu")


def find_causes(flow: Flow) -> dict[int, int]:
    """Each operator that follows another off the first-choice target, to the one that it follows in the end."""
    causes: dict[int, int] = {}
    if not flow.ranking:
        return causes
    behind = [index for index, target in enumerate(flow.targets) if target and target != flow.ranking[0]]
    if behind:
        _follow_composites(flow, behind, causes)
        _follow_patterns(flow, [index for index in behind if flow.targets[index] == HOST], causes)
        _follow_conversions(flow, behind, causes)
    for index in causes:
        _settle(index, causes)
    return causes


def is_conversion(op: str) -> bool:
    return base_name(op).startswith(("quantize", "dequantize"))


def leaders(flow: Flow) -> dict[int, int]:
    """Each offloaded group, to the operator that it is built around: the heaviest, or else the first that computes."""
    operators, found = flow.report.operators, dict[int, int]()
    for index, placement in enumerate(flow.placements):
        if placement and placement.group is not None and flow.targets[index] != HOST:
            leader = operators[found.setdefault(placement.group, index)]
            if leader.macs == 0 and (operators[index].macs != 0 or _is_prologue(leader.op)):
                found[placement.group] = index
    return found


def _is_prologue(op: str) -> bool:
    return base_name(op).startswith(("pad", "cast", "dequantize"))


def _settle(index: int, causes: dict[int, int]) -> int:
    """The end of a chain of causes, which is shortened on the way."""
    path = []
    while index in causes:
        path.append(index)
        index = causes[index]
    causes.update(dict.fromkeys(path, index))
    return index


def _blame(index: int, other: int, causes: dict[int, int]) -> None:
    if index not in causes and _settle(other, causes) != index:
        causes[index] = other


def _follow_composites(flow: Flow, behind: list[int], causes: dict[int, int]) -> None:
    """On a second-choice back end, a composite's operators go where its leader goes."""
    placed = [(index, p.group) for index in behind if flow.targets[index] != HOST and (p := flow.placements[index])]
    leading = leaders(flow) if placed else {}
    for index, group in placed:
        if group is not None:
            _blame(index, leading[group], causes)


def _follow_patterns(flow: Flow, on_host: list[int], causes: dict[int, int]) -> None:
    """Find on the host the chains that this build offloads as one composite elsewhere."""
    operators, targets = flow.report.operators, flow.targets
    pairs = [
        (index, readers[0])
        for index in on_host
        if len(readers := flow.readers[index]) == 1 and targets[readers[0]] == HOST
    ]
    if not pairs:
        return
    after, before, alone = _patterns(flow)
    for first, second in pairs:
        root = operators[_settle(first, causes)]
        op, name = operators[second].op, base_name(operators[second].op)
        finishing = name in _EPILOGUES or (name in _ACTIVATIONS and first in causes)
        if op not in alone and (
            (root.op, operators[first].op, op) in after or (finishing and root.macs != 0 and root.op not in alone)
        ):
            _blame(second, first, causes)
    for first, second in reversed(pairs):
        op = operators[first].op
        if op not in alone and (operators[_settle(second, causes)].op, op, operators[second].op) in before:
            _blame(first, second, causes)


def _patterns(flow: Flow) -> tuple[set[tuple[str, str, str]], set[tuple[str, str, str]], set[str]]:
    """The (leader, producer, reader) edges after and before composites' leaders, and what is offloaded by itself."""
    operators, placements, leading = flow.report.operators, flow.placements, leaders(flow)
    after, before, alone = set(), set(), set()
    for index, placement in enumerate(placements):
        if placement is None or flow.targets[index] == HOST:
            continue
        leader, op = index if placement.group is None else leading[placement.group], operators[index].op
        if leader == index:
            alone.add(op)
        for reader in flow.readers[index] if placement.group is not None else ():
            if (other := placements[reader]) and other.group == placement.group:
                edge = (operators[leader].op, op, operators[reader].op)
                if index >= leader:
                    after.add(edge)
                else:
                    before.add(edge)
    return after, before, alone


def _follow_conversions(flow: Flow, behind: list[int], causes: dict[int, int]) -> None:
    """A conversion to or from floating point serves the host operator on its floating-point side."""
    operators = flow.report.operators
    for index in behind:
        if flow.targets[index] == HOST and is_conversion(operators[index].op):
            quantizes = base_name(operators[index].op).startswith("quantize")
            served = flow.producers(index) if quantizes else flow.readers[index]
            if served and all(flow.targets[i] == HOST and not is_conversion(operators[i].op) for i in served):
                _blame(index, served[0], causes)
