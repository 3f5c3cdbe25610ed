"""The rows of the listing, in source order or by cost, for every format that shows them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from opmap.graph import Placement
from opmap.graph.analyses import grouped
from opmap.render.view import Shown
from opmap.reports.figures import figures_of
from opmap.reports.labels import short_name
from opmap.reports.model import UNATTRIBUTED, Finding, Glue, Operator, Reason, Report, Timing
from opmap.reports.naming import has_functions
from opmap.reports.times import spell_time
from opmap.wording import cite, count, shorten

_WORD = re.compile(r"[^\s,()=]+")
_LABEL = re.compile(r"[^\s(]+#\d+")
_REPEATS = 5  # of one reason, from which it is said once instead


class Row(NamedTuple):
    """A line of the listing. A `member` is an operator under the `heading` of a composite, a kernel or a region."""

    kind: Literal["title", "function", "heading", "operator", "member", "glue"]
    target: str
    text: str
    region: str = ""  # its label
    remarks: Sequence[str] = ()
    reason: Reason | None = None
    cost: str = ""  # in a listing by cost


def rows(shown: Shown) -> list[Row]:
    if shown.view.summary or shown.view.by:
        return []
    listed = list(_by_cost(shown) if shown.view.sort else _in_source_order(shown))
    return [row._replace(reason=None) for row in listed] if shared_reason(shown.report) else listed


def legend(shown: Shown, listed: list[Row], findings: list[Finding]) -> list[tuple[str, str]]:
    """The short labels that the rows and findings use, each with its region's name."""
    if listed and not shown.view.only:
        return [(label, name) for name, label in shown.labels.items()]
    used = {word for row in listed for word in (row.region, row.text)}
    used.update(*[_LABEL.findall(finding.message) for finding in findings])
    return [(label, shorten(name, 120)) for name, label in shown.labels.items() if label in used]


def shared_reason(report: Report) -> Reason | None:
    """The reason of every operator on the host, if they are many and there is no other."""
    reasons = [operator.reason for operator in report.operators if operator.reason or operator.status == "host"]
    return reasons[0] if len(reasons) >= _REPEATS and len(set(reasons)) == 1 else None


def in_order(shown: Shown) -> Iterator[int | Glue]:
    """The indices of the operators that are shown and, if that is all, the lines between them."""
    glue = grouped(() if shown.view.only else shown.report.glue, lambda line: line.before)
    for index in shown.indices:
        yield from glue.get(index, ())
        yield index
    yield from glue.get(len(shown.report.operators), ())


def _in_source_order(shown: Shown) -> Iterator[Row]:
    report = shown.report
    several = has_functions(report)
    function, group = None, None
    started: set[int] = set()
    for at in in_order(shown):
        item = at if isinstance(at, Glue) else report.operators[at]
        if several and item.function != function:
            function = item.function
            yield Row("function", "", f"{'subgraph' if function.isdigit() else 'function'} {function}:")
        if isinstance(at, Glue):
            yield Row("glue", "", at.text)
            continue
        placement = report.placement_of(report.operators[at])
        times = [_time(shown, timing) for timing in shown.times.starting_at(at)] if report.timings else ()
        if placement is None or placement.group is None:
            group = group if report.operators[at].status == "removed" else None  # nothing runs in between
            yield _operator(shown, at, "operator", times)
            continue
        if placement.group != group:
            group = placement.group
            heading = (placement.composite or "fused") + (" (continued)" if group in started else "")
            yield Row("heading", placement.target, heading, _label(shown, placement), times)
            started.add(group)
            times = ()
        yield _operator(shown, at, "member", times)


def _by_cost(shown: Shown) -> Iterator[Row]:
    """The costliest first: each kernel or region of a profile with its members, or else each operator."""
    report, measure, wanted = shown.report, shown.measures[0], set(shown.indices)
    yield Row("title", "", f"By {measure.title.replace('Cycles', 'cycles').replace('Time', 'time')} ({measure.basis}):")
    timings = report.timings if shown.view.sort == "time" else []
    for timing in sorted(timings, key=lambda timing: -timing.duration):
        members, cost = [index for index in timing.indices if index in wanted], measure.words(timing.duration) or "0"
        if len(members) == len(timing.indices) == 1:
            yield _operator(shown, members[0], "operator")._replace(cost=cost)
        elif members or (not timing.indices and (not shown.view.only or timing.target in shown.view.only)):
            said = () if members or timing.target == UNATTRIBUTED else ("no source operator explains it",)
            yield Row("heading", timing.target, kernel_name(report, shown.labels, timing), remarks=said, cost=cost)
            yield from (_operator(shown, index, "member") for index in members)
    timed = {index for timing in timings for index in timing.indices}
    costs = {index: 0 if timings else measure.of([index]) for index in shown.indices if index not in timed}
    for index in sorted(costs, key=lambda index: (costs[index] is not None, -(costs[index] or 0))):
        yield _operator(shown, index, "operator")._replace(cost=measure.words(costs[index]))


def _operator(shown: Shown, index: int, kind: Literal["operator", "member"], times: Sequence[str] = ()) -> Row:
    report, operator = shown.report, shown.report.operators[index]
    region = _label(shown, report.placement_of(operator)) if kind == "operator" else ""
    said = [*times, *remarks(report, operator, shown.labels)]
    return Row(kind, report.target_of(operator), operator.text, region, said, operator.reason)


def _label(shown: Shown, placement: Placement | None) -> str:
    return shown.labels.get(placement.region, placement.region) if placement and placement.region else ""


def kernel_name(report: Report, labels: Mapping[str, str], timing: Timing) -> str:
    """A fused kernel's type says more than the name that the optimiser made up for it."""
    places = {report.placement_of(report.operators[index]) for index in timing.indices}
    composite = next((place.composite for place in places if place and len(places) == 1 and not place.region), None)
    return labels.get(timing.name) or composite or shorten(short_name(timing.name), 64)


def _time(shown: Shown, timing: Timing) -> str:
    time = spell_time(shown.report, timing.duration)
    if len(timing.indices) == 1:
        return time
    name = kernel_name(shown.report, shown.labels, timing)
    return f"{time} for the {count(len(timing.indices), 'operator')} of {name}"


def remarks(report: Report, operator: Operator, labels: Mapping[str, str]) -> list[str]:
    """What is known about an operator beside its text, its place and its reason."""
    found = []
    if operator.name and operator.name not in _WORD.findall(operator.text):
        found.append(short_name(operator.name, operator.op))
    if operator.location:
        found.append(operator.location)
    if operator.folded_into:
        found.append(f"folded into {cite(operator.folded_into)}")
    if operator.note:
        found.append(operator.note)
    if len(operator.placements) > 1:
        main = report.placement_of(operator)
        places = {describe(placement, labels): None for placement in operator.placements if placement != main}
        if others := [place for place in places if f" on {place}" not in (operator.note or "")]:
            more = f" and {len(others) - 3} more" if len(others) > 3 else ""
            found.append(f"also on {', '.join(others[:3])}{more}")
    return found + [words for _, words in figures_of(operator)]


def describe(placement: Placement, labels: Mapping[str, str] | None = None) -> str:
    region = f"[{(labels or {}).get(placement.region, placement.region)}]" if placement.region else None
    return " ".join(filter(None, (placement.target, placement.composite, region)))


def explain(reason: Reason) -> str:
    return f"{reason.kind}: {reason.text}"
