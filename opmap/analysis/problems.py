"""The harm that each cause does: the islands that it holds, and the work that it keeps off the target."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property

from opmap.analysis.causes import Cause
from opmap.analysis.flow import Flow
from opmap.analysis.gains import Estimator
from opmap.analysis.islands import Island, find_islands
from opmap.graph import HOST
from opmap.graph.vocabulary import product

_HEAVY_SHARE = 0.05
_NOMINAL_POSITIONS = 64  # at which weights are taken to be used, where the sizes are unknown; only for ranking


@dataclass(eq=False)
class Problem:
    cause: Cause
    codes: dict[str, None] = field(default_factory=dict)  # the first is its own
    islands: list[Island] = field(default_factory=list)  # those that it is chiefly to blame for
    # The other causes in these islands, each with its members there.
    partners: dict[Cause, list[int]] = field(default_factory=lambda: defaultdict(list))

    @cached_property
    def fixed(self) -> list[int]:
        """The operators that a fix would offload. One that changes the whole model leaves out the partners."""
        if self.cause.kind == "nothing":
            return self.cause.roots
        shared = self.partners.values() if self.cause.kind == "operator" else ()
        return sorted([*self.cause.members, *(index for members in shared for index in members)])

    @cached_property
    def roots(self) -> list[int]:
        """The operators to fix."""
        fixed = set(self.fixed)
        return sorted({*self.cause.roots, *(root for other in self.partners for root in other.roots if root in fixed)})

    def within_islands(self) -> "Problem | None":
        """The same problem for only those of its refused operators that are in its islands, if they are fewer."""
        inside = {index for island in self.islands for index in island.moved}
        roots, members = ([at for at in each if at in inside] for each in (self.cause.roots, self.cause.members))
        if self.cause.kind != "operator" or not roots or members == self.cause.members:
            return None
        return replace(self, cause=replace(self.cause, roots=roots, members=members))


def find_problems(flow: Flow, causes: list[Cause], estimator: Estimator) -> list[Problem]:
    """Return the causes that are worth a finding.

    Light operators at an end of the model are not, and nor are causes that only share another's island.
    """
    causes = [cause for cause in causes if cause.kind != "on purpose"]
    problems = {cause: Problem(cause) for cause in causes}
    cause_of = {index: cause for cause in causes for index in cause.members}
    for cause in causes:
        if cause.kind == "inputs" or (cause.kind == "sizes" and cause.members != cause.roots):
            problems[cause].codes["dynamic-shape"] = None
    for island in find_islands(flow):
        _blame_island(flow, island, problems, cause_of)
    for problem in problems.values():
        _add_stranded(flow, problem, cause_of)
    heavy = _heavy(flow)
    slow = _HEAVY_SHARE * estimator.times.whole if estimator.times else 0
    for cause in causes:
        if not heavy.isdisjoint(cause.members) or 0 < slow <= estimator.time(cause.members):
            is_on_host = flow.targets[cause.members[0]] == HOST
            problems[cause].codes["heavy-host-operator" if is_on_host else "second-choice"] = None
    return [problem for problem in problems.values() if problem.codes]


def _blame_island(flow: Flow, island: Island, problems: dict[Cause, Problem], cause_of: dict[int, Cause]) -> None:
    """Give an island to the cause that is most to blame for it, and make the other causes in it partners of that."""
    holders = defaultdict[Cause, list[int]](list)
    for index in island.moved:
        if index in cause_of:
            holders[cause_of[index]].append(index)
    if not holders:
        return
    chief = problems[max(holders, key=lambda cause: _blame_order(flow, cause, holders[cause], island))]
    chief.islands.append(island)
    chief.codes["host-island" if flow.targets[chief.cause.members[0]] == HOST else "second-choice"] = None
    for cause, members in holders.items():
        if cause is not chief.cause:
            chief.partners[cause] += members


def _add_stranded(flow: Flow, problem: Problem, cause_of: dict[int, Cause]) -> None:
    """Add the partners' members that adjoin the cause's outside its islands. Left alone, they would form new ones.

    For example, a Gather that reads the model's input is in no island, and nor is the DequantizeLinear after it.
    """
    if problem.cause.kind != "operator" or not problem.partners:
        return
    pending = list(problem.cause.members)
    seen = {*pending, *(index for members in problem.partners.values() for index in members)}
    while pending:
        index = pending.pop()
        for other in (*flow.producers[index], *flow.users[index]):
            if other not in seen and (cause := cause_of.get(other)) and cause in problem.partners:
                seen.add(other)
                pending.append(other)
                problem.partners[cause].append(other)


def _blame_order(flow: Flow, cause: Cause, members: list[int], island: Island) -> tuple[bool, bool, bool, int]:
    """Greatest for the cause that chiefly holds an island: by its work, and by its tensors that cross."""
    weight = sum(island.moved[index] + work(flow, index) for index in members)
    return flow.targets[members[0]] == HOST, cause.kind != "operator", not flow.is_conversion(cause.roots[0]), weight


def _heavy(flow: Flow) -> set[int]:
    """The operators of each type that does a large share of the MACs in one place, and those of unknown size."""
    operators = flow.report.operators
    whole = sum(operator.macs or 0 for operator in operators if operator.status != "removed")
    # An operator without a reason is on a device that the model itself names.
    working = [i for i in flow.behind if flow.is_heavy(i) and (flow.targets[i] == HOST or operators[i].reason)]
    macs = Counter[object]()
    for index in working:
        macs[flow.targets[index], operators[index].op] += operators[index].macs or 0
    return {
        index
        for index in working
        if (flow.targets[index] == HOST and operators[index].macs is None)
        or 0 < macs[flow.targets[index], operators[index].op] >= _HEAVY_SHARE * whole
    }


def work(flow: Flow, index: int) -> int:
    """An operator's MACs, or else a guess at them from its largest operand of known size."""
    operator = flow.report.operators[index]
    if operator.macs is not None or not flow.is_heavy(index):
        return operator.macs or 0
    sizes = [product(flow.report.tensors[tensor].shape) or 0 for tensor in operator.inputs]
    return _NOMINAL_POSITIONS * max([_NOMINAL_POSITIONS, *sizes])
