"""Whether the gains of findings that share operators add up."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from opmap.analysis.flow import Flow
from opmap.analysis.gains import Estimator
from opmap.analysis.problems import Problem
from opmap.graph.vocabulary import total
from opmap.reports.model import Finding, Gain
from opmap.reports.naming import has_functions, name_operators
from opmap.wording import count

_MOST_ESTIMATES = 8  # each takes a pass over the graph
_MOST_RUNS = 3


def note_overlaps(flow: Flow, estimator: Estimator, findings: Sequence[Finding], fixes: Mapping[int, Problem]) -> None:
    """Add a sentence to each finding that shares operators. `fixes` has, by place, those that would offload some."""
    holders = defaultdict[int, list[int]](list)
    for place, finding in enumerate(findings):
        for index in finding.indices if finding.gain else ():
            holders[index].append(place)
    joint: dict[frozenset[int], Gain] = {}
    qualified = has_functions(flow.report)
    for finding in findings:
        if not finding.gain or not (shared := [index for index in finding.indices if len(holders[index]) > 1]):
            continue
        group = frozenset(other for index in shared for other in holders[index])
        # Other findings keep or put on the host what these would offload, so that the two exclude each other.
        if group <= fixes.keys() and group not in joint:
            if len(joint) >= _MOST_ESTIMATES:
                continue
            fixed = {index for other in group for index in fixes[other].fixed}
            joint[group] = estimator.gain(fixed, None, [i for other in group for i in fixes[other].cause.folded])
        gains = [gain for other in group if (gain := findings[other].gain)]
        moved = [index for other in group & fixes.keys() for index in fixes[other].fixed if flow.is_heavy(index)]
        finding.adds_up = group in joint and len(moved) == len(set(moved)) and _is_sum(joint[group], gains)
        ids = name_operators(map(flow.report.operators.__getitem__, shared), _MOST_RUNS, qualified)
        verdict = "add up" if finding.adds_up else f"do not add up{_together(flow, joint.get(group))}"
        finding.message += f" It shares {ids} with {count(len(group) - 1, 'other finding')}, and the gains {verdict}."


def _is_sum(joint: Gain, gains: list[Gain]) -> bool:
    """In what the messages show, which is no loss."""

    def shown(gain: Gain) -> list[int | None]:
        return [max(gain.regions, 0), gain.bytes and max(gain.bytes, 0), gain.macs]

    sums = map(total, zip(*map(shown, gains), strict=True))
    return all(None in pair or pair[0] == pair[1] for pair in zip(shown(joint), sums, strict=True))


def _together(flow: Flow, joint: Gain | None) -> str:
    before = len(flow.report.regions)
    if not joint or joint.regions <= 0:
        return ""
    return f": together, {count(before - joint.regions, 'region')} instead of {before:,}"
