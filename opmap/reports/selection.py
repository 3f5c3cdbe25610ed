"""The operators that a user names: by place, by type, by layer or by id."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import get_args

from opmap.errors import OpmapError
from opmap.graph import HOST
from opmap.reports.layers import in_layer, layer_path
from opmap.reports.model import Operator, Report, Status
from opmap.reports.naming import find_operators
from opmap.reports.operator_names import base_name


def split_names(text: str) -> list[str]:
    """At commas, but for those in the braces of `layer.{0,2}`."""
    return [name.strip() for name in re.split(r",(?![\d,-]*\})", text) if name.strip()]


def place_names(report: Report) -> list[str]:
    """The targets and statuses that a user may filter by, even if no operator has them."""
    targets = [placement.target for operator in report.operators for placement in operator.placements]
    return list(dict.fromkeys(filter(None, (*targets, *get_args(Status), report.host))))


def place_tags(report: Report) -> list[tuple[str, ...]]:
    """For each operator, those of `place_names` that find it."""
    hosts = (HOST, report.host) if report.host else (HOST,)
    # An operator that is split over regions goes back to the host between them.
    split = {index for finding in report.findings if finding.code == "split-operator" for index in finding.causes}
    tags = []
    for index, operator in enumerate(report.operators):
        on_host = index in split or any(map(report.is_host, operator.placements))
        targets = [placement.target for placement in operator.placements]
        tags.append(tuple(dict.fromkeys((*targets, operator.status, *(hosts if on_host else ())))))
    return tags


def select(report: Report, names: Collection[str]) -> set[int]:
    """The indices of the operators that are in any of the places, of any of the types, and in any of the layers.

    A name that the report lacks is refused, since an empty listing would hide the typing error.
    """
    places = place_names(report)
    tags = place_tags(report) if any(name in places for name in names) else []
    chosen: dict[str, set[int]] = {}
    for name in sorted(names):
        if name in places:
            kind, found = "place", [index for index, own in enumerate(tags) if name in own]
        else:
            kind, found = _of_type_or_layer(report, name)
        if not found and kind != "place":
            raise OpmapError(
                f"--only {name}: no such target, status, operator type or layer{_suggestion(report, name)}; "
                f"choose from {', '.join(places)}, or from what --by kind and --by layer show"
            )
        chosen.setdefault(kind, set()).update(found)
    return set(range(len(report.operators))).intersection(*chosen.values())


def find_traced(report: Report, wanted: str) -> list[Operator]:
    """By id, or else by type or layer."""
    try:
        return find_operators(report, wanted)
    except OpmapError as error:
        if found := _of_type_or_layer(report, wanted)[1]:
            return [report.operators[index] for index in found]
        raise OpmapError(f"{error}; nor is it an operator type or a layer{_suggestion(report, wanted)}") from None


def _of_type_or_layer(report: Report, name: str) -> tuple[str, list[int]]:
    """A type as the listing spells it comes first, then a layer or an operator's name, then any spelling of a type."""
    operators = list(enumerate(report.operators))
    if found := [index for index, operator in operators if operator.op == name]:
        return "type", found
    if found := in_layer(report, name) or [index for index, operator in operators if operator.name == name]:
        return "layer", found
    return "type", [index for index, operator in operators if base_name(operator.op) == base_name(name)]


def _suggestion(report: Report, name: str) -> str:
    known = {word for operator in report.operators for word in (operator.op, *layer_path(operator))}
    close = get_close_matches(name.rpartition("/")[2][:100], sorted(known)[:5000], 1, 0.75)
    return f" (the closest is {close[0]})" if close else ""
