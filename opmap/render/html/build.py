"""A report's operators as the scripts read them. What operators share is stored once, and referred to by number."""

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

from msgspec import Struct

from opmap.graph import Evidence, Placement, Step
from opmap.render.html.layers import layer_table, listed_layers
from opmap.render.html.page import Targets
from opmap.reports.figures import figures_of
from opmap.reports.labels import region_labels, short_name
from opmap.reports.layers import Layer
from opmap.reports.model import Operator, Reason, Report, Status, Tensor
from opmap.reports.naming import has_functions
from opmap.reports.roles import Role
from opmap.reports.selection import place_names, place_tags
from opmap.wording import cite

T = TypeVar("T", bound=Hashable)


class _Operator(Struct, omit_defaults=True, gc=False):
    id: str
    op: str
    text: str
    standing: int
    places: list[int]
    inputs: list[int]
    outputs: list[int]
    lines: tuple[int, ...]
    evidence: Evidence | None
    function: str | None = None  # if the report has several
    name: str | None = None
    short_name: str | None = None  # if it differs
    auxiliary: bool = False  # a constant, or half of a quantise/dequantise pair
    reason: Reason | None = None
    macs: int | None = 0
    figures: list[str] = []  # the compiler's, in words
    calls: int = 1
    folded_into: str | None = None
    note: str | None = None
    location: str | None = None
    trail: tuple[Step, ...] = ()


class _Value(Struct, frozen=True, omit_defaults=True, gc=False):
    type: str | None
    name: str | None = None
    producers: tuple[int, ...] = ()


class _Standing(Struct, frozen=True, gc=False):
    """Where an operator is counted, and the names that `--only` finds it under."""

    status: Status
    target: int
    tags: tuple[str, ...]


class _Table(Generic[T]):
    def __init__(self) -> None:
        self.numbers: dict[T, int] = {}

    def add(self, items: Iterable[T]) -> list[int]:
        return [self.numbers.setdefault(item, len(self.numbers)) for item in items]


def build_data(
    report: Report, roles: list[Role], targets: Targets, layers: list[Layer] | None = None
) -> dict[str, object]:
    """`layers` is the result of `listed_layers`, if the caller has it already."""
    places, values, standings = _Table[Placement](), _Table[_Value](), _Table[_Standing]()
    standing_of = standings.add(
        _Standing(operator.status, targets.number[report.target_of(operator)], tags)
        for operator, tags in zip(report.operators, place_tags(report), strict=True)
    )
    value_of = values.add(_Value(_type(tensor), tensor.name, tensor.producers) for tensor in report.tensors)
    several = has_functions(report)
    operators = [
        _Operator(
            cite(operator.id),
            operator.op,
            operator.text,
            standing,
            places.add(placements(report, operator)),
            [value_of[index] for index in operator.inputs],
            [value_of[index] for index in operator.outputs],
            operator.counterparts,
            operator.evidence,
            operator.function if several else None,
            operator.name,
            short_name(operator.name, operator.op) if operator.name and ";" in operator.name else None,
            role != "operator",
            operator.reason,
            operator.macs,
            [words for _, words in figures_of(operator)],
            operator.calls,
            operator.folded_into and cite(operator.folded_into),
            operator.note,
            operator.location,
            operator.trail,
        )
        for operator, role, standing in zip(report.operators, roles, standing_of, strict=True)
    ]
    return {
        "operators": operators,
        "places": list(places.numbers),
        "values": list(values.numbers),
        "standings": list(standings.numbers),
        "placeNames": place_names(report),
        "layers": layer_table(layers or listed_layers(report, roles)),
        "labels": list(region_labels(report).items()),
    }


def placements(report: Report, operator: Operator) -> list[Placement]:
    """The one that it is counted under comes first."""
    main = report.placement_of(operator)
    return sorted(operator.placements, key=lambda placement: placement is not main)


def _type(tensor: Tensor) -> str | None:
    if not tensor.shape:
        return tensor.dtype
    return f"{tensor.dtype or ''}[{', '.join(['?' if size is None else str(size) for size in tensor.shape])}]"
