"""What a build leaves to be fixed, and which of two builds is the better."""

from collections import Counter

from opmap.analysis.flow import is_static
from opmap.fixing.trials import Trial
from opmap.reports.model import Operator, Report

_NOTABLE_SHARE = 0.01  # of a model's MACs: to take so many off the host is worth a further region


class Goal:
    """The search asks only this what to work on and what to keep."""

    def __init__(self, original: Report | None = None) -> None:
        """A faster build may take back memory that other rewrites freed, up to what the `original` needs."""
        self._allowed = original.memory if original else {}

    def problems(self, report: Report) -> list[list[Operator]]:
        """The operators to rewrite: first the causes, and then those that may only follow a cause to the host."""
        followers = {index for finding in report.findings for index in finding.indices}
        followers -= {index for finding in report.findings for index in finding.causes}
        hopeless = with_unknown_sizes(report) & followers  # no rewrite of theirs makes their sizes known
        causes, others = list[Operator](), list[Operator]()
        is_for_host = not report.regions and not any(each.reason for each in report.operators)  # as `--target cpu`
        for index, operator in enumerate(() if is_for_host else report.operators):
            reason = operator.reason
            if is_on_host(operator) and index not in hopeless and not (reason and reason.refusal == "on purpose"):
                follows = index in followers or (reason and reason.kind == "knock-on")
                (others if follows else causes).append(operator)
        return [causes + _splitting(report), others]

    def is_better(self, new: Trial, old: Trial) -> bool:
        """It builds; or it has less work on the host, or fewer regions; or else it is faster or smaller at no price."""
        if not (new.report and old.report):
            return bool(new.report)
        if not any(operator.status == "offloaded" for operator in new.report.operators):
            return False
        new_macs, old_macs = _host_macs(new.report), _host_macs(old.report)
        gain = old_macs - new_macs
        if _uncounted(new.report) != _uncounted(old.report):  # as TVM's own kernel for Einsum is
            gain = _offloaded_macs(new.report) - _offloaded_macs(old.report)
        if abs(gain) > _NOTABLE_SHARE * sum(each.macs or 0 for each in old.report.operators):
            return gain > 0
        new_rank = max(len(new.report.regions), 1), _host_sources(new), new_macs
        old_rank = max(len(old.report.regions), 1), _host_sources(old), old_macs
        if new_rank[0] == old_rank[0] and _host_count(new.report) > _host_count(old.report):
            return False
        if new_rank != old_rank:
            return new_rank < old_rank
        return self._saves(new.report, old.report)

    def _saves(self, new: Report, old: Report) -> bool:
        """Without the compiler's figures, nothing shows that fewer operators on the host cost less."""
        new_costs, old_costs = compiler_costs(new), compiler_costs(old)
        changes = {name: new_costs[name] - old_costs[name] for name in new_costs.keys() & old_costs.keys()}
        grown = [name for name, change in changes.items() if change > 0]
        if changes.get("cycles", 0) < 0:
            return all(new_costs[pool] <= self._allowed.get(pool, 0) for pool in grown)
        return bool(changes) and not grown and (any(changes.values()) or _host_count(new) < _host_count(old))


def is_on_host(operator: Operator) -> bool:
    return operator.status == "host" or operator.mostly_host


def with_unknown_sizes(report: Report) -> set[int]:
    """The indices of the operators that unknown sizes keep on the host. Folding may settle any that opmap knows."""
    return {
        index
        for finding in report.findings
        if "dynamic-shape" in (finding.code, *finding.also)
        and not all(has_static_sizes(report, report.operators[at]) for at in finding.indices)
        for index in finding.indices
    }


def has_static_sizes(report: Report, operator: Operator) -> bool:
    return all(is_static(report.tensors[at]) for at in (*operator.inputs, *operator.outputs))


def host_work(trial: Trial) -> Counter[str]:
    """For each source operator with a part on the host, one more than the MACs of those parts."""
    assert trial.report
    work = Counter[str]()
    for operator in filter(_is_behind, trial.report.operators):
        for origin in trial.draft.all_origins([trial.draft.anchor(operator)]):
            work[origin] = max(work[origin], 1) + (operator.macs or 0)
    return work


def _splitting(report: Report) -> list[Operator]:
    """Offloaded operators that have regions of their own, though those border on no host operator.

    ONNX Runtime makes such a region of an operator that it expands only after the provider has taken the rest.
    """
    operators = report.operators
    alone = [each.causes for each in report.findings if each.code in ("tiny-region", "split-operator")]
    if not alone or len(report.regions) < 2:
        return []
    edges = [(at, p) for at, each in enumerate(operators) for t in each.inputs for p in report.tensors[t].producers]
    by_host = {index for edge in edges if any(is_on_host(operators[end]) for end in edge) for index in edge}
    cut_off = {each.region for index in by_host for each in operators[index].placements}
    found = (operators[at] for same in alone for at in same if not is_on_host(operators[at]))
    return [operator for operator in found if any(each.region not in cut_off for each in operator.placements)]


def _is_behind(operator: Operator) -> bool:
    """An operator whose place is unknown is no evidence of a gain."""
    return is_on_host(operator) or operator.status == "unknown"


def _host_macs(report: Report) -> int:
    return sum(operator.macs or 0 for operator in report.operators if _is_behind(operator))


def _offloaded_macs(report: Report) -> int:
    return sum(operator.macs or 0 for operator in report.operators) - _host_macs(report)


def _uncounted(report: Report) -> int:
    """How many host operators have an unknown number of MACs."""
    return sum(operator.macs is None for operator in report.operators if _is_behind(operator))


def _host_count(report: Report) -> int:
    return sum(map(_is_behind, report.operators))


def _host_sources(trial: Trial) -> int:
    """How many of the source's operators have a part on the host. Merging two that stay there is thus no gain."""
    assert trial.report
    anchors = [trial.draft.anchor(operator) for operator in trial.report.operators if _is_behind(operator)]
    return anchors.count(None) + len(trial.draft.all_origins(anchors))


def compiler_costs(report: Report) -> dict[str, int]:
    """The compiler's own figures, if it gives any."""
    return {**report.memory, **({"cycles": report.estimate.cycles} if report.estimate else {})}
