"""The table of `diff --by layer`, for every format that shows it."""

from typing import NamedTuple

from opmap.diffing.costs import spell
from opmap.diffing.model import Contribution, Cost, Diff, LayerChange
from opmap.render.diff_summary import arrow, counts, growth
from opmap.wording import shorten

NO_LAYERS = "No layer changed."


class Cells(NamedTuple):
    """A layer's change in words. Any may be empty."""

    growth: str
    figures: str
    on_host: str
    changes: str


def layer_cost(diff: Diff) -> Cost | None:
    """The one that layers' figures are of."""
    return diff.costs[0] if diff.costs and diff.costs[0].unit != "bytes" else None


def cells(layer: LayerChange, cost: Cost | None) -> Cells:
    on_host = arrow(*(f"{number:,}" for number in layer.on_host)) if any(layer.on_host) else ""
    if cost is None or (layer.old is None and layer.new is None):
        return Cells("", "", on_host, counts(layer.changes))
    old, new = (
        "over " * (is_partial and value is not None) + spell(value, cost.unit)
        for value, is_partial in zip((layer.old, layer.new), layer.partial, strict=True)
    )
    change = "" if any(layer.partial) else growth(Contribution("", layer.old, layer.new, (), ()), cost.unit)
    return Cells(change, f"{old} -> {new}", on_host, counts(layer.changes))


def table(diff: Diff, indent: str = "  ") -> list[list[str]]:
    """A heading and the rows, without empty columns; or nothing."""
    cost = layer_cost(diff)
    rows = [["Layer", "Change", cost.name.capitalize() if cost else "", "On the host", "Operators"]]
    rows += [[indent * each.depth + shorten(each.name, 60), *cells(each, cost)] for each in diff.layers or ()]
    used = [at for at in range(len(rows[0])) if any(row[at] for row in rows[1:])]
    return [[row[at] for at in used] for row in rows] if used else []
