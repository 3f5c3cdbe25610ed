"""The rows of the sequential listing, for every format that shows them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from opmap.errors import OpmapError
from opmap.graph import HOST, Placement
from opmap.reports.figures import figures_of
from opmap.reports.model import Glue, Operator, Reason, Report, Status
from opmap.wording import cite

_WORD = re.compile(r"[^\s,()=]+")


@dataclass(frozen=True)
class View:
    """How much of a report to show: `only` holds targets and statuses."""

    only: frozenset[str] = frozenset()
    summary: bool = False

    def checked(self, report: Report) -> "View":
        """Refuse a name that is not in the report, where an empty listing would hide the typing error."""
        if self.only:
            targets = {placement.target: None for operator in report.operators for placement in operator.placements}
            known = {**targets, **dict.fromkeys(filter(None, (*get_args(Status), report.host)))}
            if strange := sorted(self.only - known.keys()):
                raise OpmapError(f"--only {strange[0]}: no such target or status; choose from {', '.join(known)}")
        return self

    def shows(self, report: Report, operator: Operator) -> bool:
        return (
            not self.only
            or operator.status in self.only
            or any(p.target in self.only for p in operator.placements)
            or (not self.only.isdisjoint((HOST, report.host)) and any(map(report.is_host, operator.placements)))
        )


WHOLE = View()


class Row(NamedTuple):
    """A line of the listing. A `member` is an operator under a composite's `heading`."""

    kind: Literal["function", "heading", "operator", "member", "glue"]
    target: str
    text: str
    region: str = ""  # as it follows the text
    remarks: Sequence[str] = ()
    operator: Operator | None = None


def rows(report: Report, view: View = WHOLE) -> Iterator[Row]:
    """Strictly in source order."""
    several = len({operator.function for operator in report.operators}) > 1
    function, group = None, None
    started: set[int] = set()
    for item in in_order(report, view):
        if several and item.function != function:
            function = item.function
            yield Row("function", "", f"{'subgraph' if function.isdigit() else 'function'} {function}:")
        if isinstance(item, Glue):
            yield Row("glue", "", item.text)
            continue
        placement, said = report.placement_of(item), remarks(report, item)
        region = f"  [{placement.region}]" if placement and placement.region else ""
        if placement is None or placement.group is None:
            group = None
            yield Row("operator", report.target_of(item), item.text, region, said, item)
            continue
        if placement.group != group:
            group = placement.group
            heading = (placement.composite or "fused") + (" (continued)" if group in started else "")
            yield Row("heading", placement.target, heading, region)
            started.add(group)
        yield Row("member", placement.target, item.text, "", said, item)


def in_order(report: Report, view: View = WHOLE) -> Iterator[Operator | Glue]:
    """The operators that the view shows and, unless it is narrowed, the lines between them."""
    if view.summary:
        return
    glue: dict[int, list[Glue]] = {}
    for line in () if view.only else report.glue:
        glue.setdefault(line.before, []).append(line)
    for index, operator in enumerate(report.operators):
        yield from glue.get(index, ())
        if view.shows(report, operator):
            yield operator
    yield from glue.get(len(report.operators), ())


def remarks(report: Report, operator: Operator) -> list[str]:
    """What is known about an operator beside its text, its place and its reason."""
    found = []
    if operator.name and operator.name not in _WORD.findall(operator.text):
        found.append(operator.name)
    if operator.location:
        found.append(operator.location)
    if operator.folded_into:
        found.append(f"folded into {cite(operator.folded_into)}")
    if operator.note:
        found.append(operator.note)
    if len(operator.placements) > 1:
        main = report.placement_of(operator)
        places = {describe(placement): None for placement in operator.placements if placement != main}
        if others := [place for place in places if f" on {place}" not in (operator.note or "")]:
            more = f" and {len(others) - 3} more" if len(others) > 3 else ""
            found.append(f"also on {', '.join(others[:3])}{more}")
    return found + [words for _, words in figures_of(operator)]


def describe(placement: Placement) -> str:
    region = f"[{placement.region}]" if placement.region else None
    return " ".join(filter(None, (placement.target, placement.composite, region)))


def explain(reason: Reason) -> str:
    return f"{reason.kind}: {reason.text}"
