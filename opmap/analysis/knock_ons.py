"""Operators that stayed behind only because a neighbour did."""

from opmap.analysis.flow import Flow
from opmap.graph import HOST

_PROLOGUES = ("prologue", "dequantize")


def find_knock_ons(flow: Flow) -> dict[int, int]:
    """Each operator that follows another off the first-choice target, to the one that it follows in the end."""
    if not flow.behind:
        return {}
    leaders, on_host = find_leaders(flow), [index for index in flow.behind if flow.targets[index] == HOST]
    # On a second-choice back end, a composite's operators go where its leader goes.
    causes = {index: leaders[index] for index in flow.behind if leaders.get(index, index) != index}
    if flow.ranking:
        _follow_patterns(flow, leaders, on_host, causes)
        _follow_conversions(flow, on_host, causes)
    _follow_rules(flow, on_host, causes)
    return {index: root for index, cause in causes.items() if (root := causes.get(cause, cause)) != index}


def find_leaders(flow: Flow) -> dict[int, int]:
    """Each member of an offloaded composite, to the one that it is built around: the first with MACs, or else the
    first that is no prologue.
    """
    operators, found = flow.report.operators, dict[int, int]()
    groups = {
        i: p.group for i, p in enumerate(flow.placements) if p and p.group is not None and flow.targets[i] != HOST
    }
    for index, group in groups.items():
        leader = found.setdefault(group, index)
        if operators[leader].macs == 0 and (operators[index].macs != 0 or flow.role(leader) in _PROLOGUES):
            found[group] = index
    return {index: found[group] for index, group in groups.items()}


def _follow(index: int, other: int, causes: dict[int, int]) -> None:
    if (root := causes.get(other, other)) != index:
        causes.setdefault(index, root)


def _follow_patterns(flow: Flow, leaders: dict[int, int], on_host: list[int], causes: dict[int, int]) -> None:
    """Find on the host the chains that this build offloads as one composite elsewhere."""
    operators, ops = flow.report.operators, [operator.op for operator in flow.report.operators]
    alone = {ops[i] for i, target in enumerate(flow.targets) if target not in (None, HOST) and leaders.get(i, i) == i}
    # Each edge within a composite: the kinds of its leader, producer and user, and whether it is after the leader.
    patterns = {
        (ops[leader], ops[index], ops[user], index >= leader)
        for index, leader in leaders.items()
        for user in flow.users[index]
        if leaders.get(user) == leader
    }
    pairs = [(i, users[0]) for i in on_host if len(users := flow.users[i]) == 1 and flow.targets[users[0]] == HOST]
    for first, second in pairs:
        root, role = causes.get(first, first), flow.role(second)
        finishes = role == "epilogue" or (role == "activation" and first in causes)
        if ops[second] not in alone and (
            (ops[root], ops[first], ops[second], True) in patterns
            or (finishes and operators[root].macs != 0 and ops[root] not in alone)
        ):
            _follow(second, first, causes)
    for first, second in reversed(pairs):
        if ops[first] not in alone and (ops[causes.get(second, second)], ops[first], ops[second], False) in patterns:
            _follow(first, second, causes)


def _follow_conversions(flow: Flow, on_host: list[int], causes: dict[int, int]) -> None:
    """A conversion to or from floating point serves the host operator on its floating-point side."""
    for index in filter(flow.is_conversion, on_host):
        served = flow.producers[index] if flow.role(index) == "quantize" else flow.users[index]
        if served and all(flow.targets[other] == HOST and not flow.is_conversion(other) for other in served):
            _follow(index, served[0], causes)


def _follow_rules(flow: Flow, on_host: list[int], causes: dict[int, int]) -> None:
    """An operator that is already called a knock-on, by a rule of its compiler or in a saved report, follows a host
    operator before it, or else one after it.
    """
    operators = flow.report.operators
    named = [index for index in on_host if (reason := operators[index].reason) and reason.kind == "knock-on"]
    for order, neighbours in ((named, flow.producers), (named[::-1], flow.users)):
        for index in order:
            for other in neighbours[index]:
                reason = operators[other].reason
                if flow.targets[other] == HOST and (other in causes or not reason or reason.kind != "knock-on"):
                    _follow(index, other, causes)
