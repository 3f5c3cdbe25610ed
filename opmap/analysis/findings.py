"""One finding for each cause that does harm, ranked by what a fix would gain."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from opmap.analysis.causes import Cause
from opmap.analysis.cut_finding import find_cut_finding
from opmap.analysis.flow import Flow
from opmap.analysis.gains import Estimator
from opmap.analysis.messages import Writer
from opmap.analysis.overlaps import note_overlaps
from opmap.analysis.problems import Problem, work
from opmap.analysis.regions import TinyRegion, find_slow_operator, find_split_operators
from opmap.graph import Graph
from opmap.reports.model import Finding, Gain

CODES = (
    "host-island",
    "heavy-host-operator",
    "second-choice",
    "tiny-region",
    "split-operator",
    "slow-operator",
    "dynamic-shape",
    "mismatch",
    "cut",
    "memory-peak",
    "memory-overrun",
)

# A finding's worth is in multiply-accumulates. These rates only order the findings, and are never shown.
_WORTH_OF_BYTE = 16
_WORTH_OF_CYCLE = 64
_WORTH_OF_REGION = 10_000
_MINOR_SHARE = 0.01  # of the best finding's worth, and of the measured time
_NOTABLE_SHARE = 0.25  # of the regions: to save so many is never minor
# An estimate takes a pass over the graph. Only a huge model with very many causes leaves the lesser ones without.
_MOST_VISITS, _LEAST_ESTIMATES = 500_000, 4


class _Ranked(NamedTuple):
    time: float  # measured
    worth: int
    finding: Finding


def rank(
    flow: Flow, source: Graph, problems: list[Problem], tiny: list[TinyRegion], estimator: Estimator, writer: Writer
) -> list[Finding]:
    """Order findings by the measured time that a fix would move or, without a profile, by static estimates."""
    tiny = _leave_to_causes(problems, tiny)
    fixes = _problems(flow, problems, estimator, writer)
    found = [*fixes.values(), *_tiny(_leave_to_joins(flow, fixes, tiny), writer), *_split(flow, estimator, writer)]
    if slow := find_slow_operator(flow):
        index, cycles, _ = slow
        finding = Finding("slow-operator", writer.slow(*slow), (), (index,), (index,))
        found.append(_Ranked(0, _WORTH_OF_CYCLE * cycles, finding))
    found = _with_cut(flow, source, found)
    best = max((each.worth for each in found), default=0)
    notable_time = _MINOR_SHARE * estimator.times.whole if estimator.times else float("inf")
    for time, worth, finding in found:
        saved = finding.gain.regions if finding.gain and finding.code != "tiny-region" else 0
        is_notable = time > notable_time or 0 < saved >= _NOTABLE_SHARE * len(flow.report.regions)
        finding.minor = worth < _MINOR_SHARE * best and not is_notable
    findings = [each.finding for each in sorted(found, key=lambda each: (each.finding.minor, -each.time, -each.worth))]
    problem_of = {id(each.finding): problem for problem, each in fixes.items()}
    offloading = {place: problem_of[id(each)] for place, each in enumerate(findings) if id(each) in problem_of}
    note_overlaps(flow, estimator, findings, offloading)
    return findings


def _with_cut(flow: Flow, source: Graph, found: list[_Ranked]) -> list[_Ranked]:
    """Put a cut in place of the findings that it settles. It ranks no lower than any of them."""
    if not (cut := find_cut_finding(flow, source, [each.finding for each in found])):
        return found
    finding, settled = cut[0], set(map(id, cut[1]))
    times, worths, _ = zip(*(each for each in found if id(each.finding) in settled), strict=True)
    worth = max(_worth(finding.gain) if finding.gain else 0, *worths)
    return [_Ranked(max(times), worth, finding), *(each for each in found if id(each.finding) not in settled)]


def rough_worth(flow: Flow, problem: Problem) -> int:
    """Estimate a fix's worth cheaply, without a pass over the graph."""
    moved = sum(size for island in problem.islands for size in island.moved.values())
    return sum(work(flow, index) for index in problem.fixed) + _worth(Gain(len(problem.islands), moved))


def _worth(gain: Gain) -> int:
    return _WORTH_OF_REGION * max(gain.regions, 0) + _WORTH_OF_BYTE * max(gain.bytes or 0, 0)


def _leave_to_causes(problems: list[Problem], tiny: list[TinyRegion]) -> list[TinyRegion]:
    """A region that only computes sizes goes once they are known. Returns the other regions."""
    folds = {index: problem for problem in problems for index in problem.cause.folded}
    others = []
    for each in tiny:
        if all(index in folds for index in each.members):
            folds[each.members[0]].codes["tiny-region"] = None
        else:
            others.append(each)
    return others


def _leave_to_joins(flow: Flow, fixes: dict[Problem, _Ranked], tiny: list[TinyRegion]) -> list[TinyRegion]:
    """A tiny region that a fix joins to one of real size should not be given up. Returns the other regions.

    The fix must be within reach: the compiler has the operator, and refuses only its type or an attribute.
    """
    names, joined = {each.region.name for each in tiny}, set[str]()
    for problem, (_, _, finding) in fixes.items():
        joins = finding.gain and finding.gain.regions >= len(problem.islands)
        for island in (
            problem.islands if joins and flow.refusal(problem.cause.roots[0]) in ("type", "attribute") else ()
        ):
            if len(small := names.intersection(island.between or ())) == 1:
                joined |= small
                finding.also = tuple(dict.fromkeys([*finding.also, "tiny-region"]))
    return [each for each in tiny if each.region.name not in joined]


def _problems(flow: Flow, problems: list[Problem], estimator: Estimator, writer: Writer) -> dict[Problem, _Ranked]:
    rough = {problem: (estimator.time(problem.fixed), rough_worth(flow, problem)) for problem in problems}
    duplicates = defaultdict[int, list[int]](list)  # with a cause fixed, the compiler would keep these
    for removed, kept in flow.duplicates.items():
        duplicates[kept].append(removed)
    most = max(_MOST_VISITS // (len(flow.targets) or 1), _LEAST_ESTIMATES)
    found: dict[Cause, _Ranked] = {}
    ranked = sorted(problems, key=rough.__getitem__, reverse=True)
    for place, problem in enumerate(ranked):
        time, worth = rough[problem]
        gain = _gain(flow, problem, estimator) if place < most and problem.cause.kind != "nothing" else None
        # Outside the islands, offloading a member can cut off a host operator after it, and so add a region.
        part = problem.within_islands() if gain and gain.regions <= 0 else None
        if part and (partial_gain := _gain(flow, part, estimator)).regions > 0:
            problem = ranked[place] = part
            gain, time = partial_gain, estimator.time(part.fixed)
        if gain and (gain.bytes is not None or gain.regions > len(problem.islands)):
            worth = sum(work(flow, index) for index in problem.fixed) + _worth(gain)
        code, *also = problem.codes
        causes = {*problem.roots, *(index for root in problem.roots for index in duplicates.get(root, ()))}
        indices = tuple(sorted({*causes, *problem.fixed, *problem.cause.waiting}))
        finding = Finding(code, writer.problem(problem, gain), (), indices, tuple(sorted(causes)), gain)
        finding.also = tuple(also)
        found[problem.cause] = _Ranked(time, worth, finding)
    for cause, (time, worth, _) in found.items():
        if cause.needs in found:  # what must be fixed first comes first
            first = found[cause.needs]
            found[cause.needs] = _Ranked(first.time + time, first.worth + worth + 1, first.finding)
    return {problem: found[problem.cause] for problem in ranked}


def _gain(flow: Flow, problem: Problem, estimator: Estimator) -> Gain:
    first = problem.cause.needs or Cause("inputs")
    target = problem.islands[0].target if problem.islands else None
    gain = estimator.gain([*problem.fixed, *first.members], target, [*problem.cause.folded, *first.folded])
    if target and gain.bytes is None and not any(region.target == target for region in flow.report.regions):
        members = {index for island in problem.islands if island.target == target for index in island.moved}
        gain.bytes = flow.size(_copied(flow, members, target))
    return gain


def _copied(flow: Flow, members: set[int], target: str) -> set[int]:
    """The tensors that pass between some operators and a target without regions, such as a GPU. Each is copied once."""
    neighbours = {other for index in members for other in (*flow.producers[index], *flow.users[index])}
    on_target = {other for other in neighbours if flow.targets[other] == target}
    return {
        tensor
        for readers, producers in ((members, on_target), (on_target, members))
        for reader in readers
        for tensor in flow.reads[reader]
        if not producers.isdisjoint(flow.report.tensors[tensor].producers)
    }


def _tiny(tiny: list[TinyRegion], writer: Writer) -> Iterator[_Ranked]:
    by_target = defaultdict[str, list[TinyRegion]](list)
    for each in tiny:
        by_target[each.region.target].append(each)
    for same in by_target.values():
        gain = Gain(len(same), sum(each.moved for each in same))
        members = tuple(sorted(index for each in same for index in each.members))
        finding = Finding("tiny-region", writer.tiny(same, members, gain), (), members, members, gain)
        yield _Ranked(0, _worth(gain) // 4, finding)  # at best, a fix moves the work to the host


def _split(flow: Flow, estimator: Estimator, writer: Writer) -> Iterator[_Ranked]:
    split, by_op = find_split_operators(flow), defaultdict[str, list[int]](list)
    for index in split:
        by_op[flow.report.operators[index].op].append(index)
    for same in by_op.values():
        regions = set().union(*(split[index] for index in same))
        gain = Gain(min(sum(len(split[index]) - 1 for index in same), len(regions) - 1), None)
        finding = Finding("split-operator", writer.split(same, regions, gain), (), tuple(same), tuple(same), gain)
        yield _Ranked(0, _worth(gain) + sum(work(flow, index) for index in same) // 4, finding)
