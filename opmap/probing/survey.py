"""Probing a report's operators: one search for each cause, and a check that it holds for the others with that cause."""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

from opmap.analysis.what_if import WhatIf
from opmap.formats.operation import Operation, Place
from opmap.graph.analyses import grouped
from opmap.probing.describing import describe
from opmap.probing.results import Fix, Probe
from opmap.probing.saving import save
from opmap.probing.search import Accepted, Search
from opmap.probing.trials import Trials
from opmap.reports.model import Report
from opmap.wording import cite

Twins = list[int]  # operators that a report shows no difference between, as indices

_MOST_PEERS = 6  # of each kind


class Survey:
    """`bound` is the most trials for one search. `announce` is told which operator is being probed."""

    def __init__(
        self,
        report: Report,
        what_if: WhatIf,
        trials: Trials,
        bound: int,
        folder: Path | None,
        announce: Callable[[str], None],
    ) -> None:
        self.report, self.what_if, self.trials = report, what_if, trials
        self.bound, self.folder, self.announce = bound, folder, announce
        self.unsaved: list[Path] = []
        self._operations: dict[int, Operation | str] = {}
        self._peers: dict[str, list[int]] = {}

    def run(self, causes: Sequence[Sequence[int]], most: int) -> tuple[list[Probe], list[int]]:
        """At most so many probes, and the operators that are left over. A cause is a list of indices."""
        queue = deque(self._twins(cause) for cause in causes[:most])
        self._cut([twins[0] for cause in queue for twins in cause])
        probes: list[Probe] = []
        while queue and len(probes) < most:
            probe, unlike = self._probe(*queue.popleft())
            probes.append(probe)
            queue += [unlike] if unlike else []
        left = [index for cause in queue for twins in cause for index in twins]
        return probes, sorted([*left, *[index for cause in causes[most:] for index in cause]])

    def failing_alone(self, indices: list[int]) -> tuple[list[list[int]], bool]:
        """Those on which the compiler fails alone, as causes; and whether each could be tried."""
        every = self._twins(indices)
        self._cut([twins[0] for twins in every])
        self.announce("Compiling each operator alone")
        cut = [(twins, each) for twins in every if isinstance(each := self._operations[twins[0]], Operation)]
        outcomes = [verdict.outcome for verdict in self.trials.run((each, [each]) for _, each in cut)]
        causes = [twins for (twins, _), outcome in zip(cut, outcomes, strict=True) if outcome == "failed"]
        return causes, len(cut) == len(every) and "invalid" not in outcomes

    def twins_of(self, index: int) -> Twins:
        """An operator, and then those that look the same."""
        return self._twins([index, *[other for other in range(len(self.report.operators)) if other != index]])[0]

    def _twins(self, indices: Sequence[int]) -> list[Twins]:
        def signature(index: int) -> Hashable:
            operator = self.report.operators[index]
            tensors = [self.report.tensors[number] for number in (*operator.inputs, *operator.outputs)]
            types = [(each.dtype, each.shape, each.kind == "constant" and _literal(each.name)) for each in tensors]
            return operator.op, *operator.attrs.items(), *types

        return list(grouped(indices, signature).values())

    def _cut(self, indices: list[int]) -> None:
        """Cut out these operators, and some offloaded ones of the same kinds."""
        operators, self._peers = self.report.operators, {}
        kinds = {operators[index].op for index in indices}
        offloaded = [index for index, each in enumerate(operators) if each.status == "offloaded" and each.op in kinds]
        for first, *_ in self._twins(offloaded):
            if len(peers := self._peers.setdefault(operators[first].op, [])) < _MOST_PEERS:
                peers.append(first)
        indices = [*indices, *[index for peers in self._peers.values() for index in peers]]
        places = [Place(operators[index].function, int(operators[index].id)) for index in indices]
        self.announce("Cutting out operators")
        self._operations = dict(zip(indices, self.trials.cut(places) if places else [], strict=True))

    def _probe(self, first: Twins, *others: Twins) -> tuple[Probe, list[Twins]]:
        """The result for the first operators, and those of the others that it does not hold for."""
        operator, operation = self.report.operators[first[0]], self._operations[first[0]]
        probe = Probe(operator.id, operator.op, operator.function, was_offloaded=operator.status == "offloaded")
        self.announce(f"Probing {operator.op} {cite(operator.id)}")
        if isinstance(operation, str):
            probe.reason, are_like = operation, [isinstance(self._operations[twins[0]], str) for twins in others]
        else:
            search = Search(self.trials, operation, self.bound)
            accepted = self._search(probe, search)
            are_like = self._are_like(search, accepted, [self._operations[twins[0]] for twins in others])
            if self.folder and probe.accepted_alone is not None:
                self.unsaved += save(self.folder, probe, search, accepted)
        like = [index for twins, is_like in zip(others, are_like, strict=True) if is_like for index in twins]
        members = [*first, *like]
        probe.like = [self.report.operators[index].id for index in sorted(members[1:])]
        if probe.fixes and operator.status == "host" and (regions := len(self.report.regions)):
            probe.regions = regions, regions - self.what_if.gain(members).regions
        return probe, [twins for twins, is_like in zip(others, are_like, strict=True) if not is_like]

    def _search(self, probe: Probe, search: Search) -> list[Accepted]:
        alone = search.alone
        if alone.outcome == "invalid":
            probe.reason = f"writing it alone {alone.reason}"
            return []
        probe.accepted_alone = alone.outcome == "accepted"
        if probe.accepted_alone:
            return []
        if alone.outcome == "failed":
            probe.failure = alone.reason
        else:
            probe.reason = alone.reason or None
        peers = [self._operations[index] for index in self._peers.get(probe.op, ())]
        fixes: dict[str, tuple[Fix, Accepted]] = {}
        for accepted in search.fixes([peer for peer in peers if isinstance(peer, Operation)]):
            variant = search.variant(accepted.changes)
            assert variant
            fix = describe(search.operation, variant, accepted)
            fixes.setdefault(fix.change, (fix, accepted))
        outcomes = [verdict.outcome for verdict in search.verdicts]
        probe.fixes, probe.bound_reached = [fix for fix, _ in fixes.values()], search.is_cut_short
        probe.trials, probe.crashes = len(outcomes), sum(verdict.is_crash for verdict in search.verdicts)
        probe.valid_trials, probe.removed_by = len(outcomes) - outcomes.count("invalid"), search.removed_by
        return [accepted for _, accepted in fixes.values()]

    def _are_like(self, search: Search, accepted: list[Accepted], others: list[Operation | str]) -> list[bool]:
        """Whether each has the same verdict alone, and the best fix; or, where none was found, differs only in size."""
        like = [each for each in others if isinstance(each, Operation)][: self.bound // 2]
        if not accepted and search.alone.outcome != "accepted":
            like = [each for each in like if _outline(each) == _outline(search.operation)]
        verdicts = self.trials.run((each, [each]) for each in like)
        like = [each for each, found in zip(like, verdicts, strict=True) if found.outcome == search.alone.outcome]
        if accepted:
            verdicts = self.trials.run((each, [search.variant(accepted[0].changes, each)]) for each in like)
            like = [each for each, found in zip(like, verdicts, strict=True) if found.outcome == "accepted"]
        return [each in like for each in others]


def _literal(name: str | None) -> str:
    """A report names a constant by its value if that is short, and otherwise by a name that makes no difference."""
    return name if name and name[0] in "[-0123456789" else "weights"


def _outline(operation: Operation) -> object:
    operands = [(each.dtype, len(each.shape), each.is_constant, bool(each.symbolic)) for each in operation.operands]
    return operation.attrs, operands
