"""Operators named in a sentence. An id is unique only within its function."""

from collections.abc import Iterable

from opmap.errors import OpmapError
from opmap.reports.model import Operator, Report
from opmap.wording import cite, ranges


def has_functions(report: Report) -> bool:
    """Whether an id needs its function beside it."""
    return len({operator.function for operator in report.operators}) > 1


def find_operators(report: Report, wanted: str) -> list[Operator]:
    """`wanted` is an id, or `FUNCTION:ID` where several functions have that id. A `%` may be left out."""
    found = [
        operator
        for operator in report.operators
        if wanted.replace("%", "") in (name := operator.id.replace("%", ""), f"{operator.function}:{name}")
    ]
    if not found:
        known = ranges((operator.id for operator in report.operators), most=5)
        raise OpmapError(f"{wanted}: no operator has this id; the report has {known or 'none'}")
    return found


def in_function(function: str) -> str:
    """What follows an id where it needs its function."""
    return f" in {'subgraph ' * function.isdigit()}{function}" if function else ""


def name_operator(operator: Operator, qualified: bool) -> str:
    """`CONV_2D %7`; if `qualified`, `CONV_2D %7 in subgraph 1`."""
    return f"{operator.op} {cite(operator.id)}{in_function(operator.function) * qualified}"


def name_operators(operators: Iterable[Operator], most: int | None, qualified: bool) -> str:
    """`%5-%8, %13`, cut after `most` runs; if `qualified`, `lv1-lv4 in decode; lv2 in prefill`."""
    ids: dict[str, dict[str, None]] = {}
    for operator in operators:
        ids.setdefault(operator.function if qualified else "", {})[operator.id] = None
    parts = [ranges(same, most) + in_function(function) for function, same in ids.items()]
    rest = sum(map(len, list(ids.values())[most:])) if most else 0
    return "; ".join(parts[:most]) + (f"; and {rest:,} more" if rest else "")
