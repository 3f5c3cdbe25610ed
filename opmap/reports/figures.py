"""The figures that a compiler may give for an operator.

To add one, give `Operator` a field and this table a row; a compiler then fills `Mapping.figures[name]`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from opmap.reports.model import Operator
from opmap.wording import count, percent, size


class Figure(NamedTuple):
    name: str  # of the field, and of the column in CSV
    spell: Callable[[Any], str]
    basis: str = "the compiler's estimate"


FIGURES = (
    Figure("cycles", lambda cycles: count(cycles, "cycle")),
    Figure("utilisation", lambda share: f"{percent(share, 100)} MAC utilisation"),
    Figure("sram", lambda used: f"{size(used)} SRAM"),
)


def figures_of(operator: Operator) -> list[tuple[Figure, str]]:
    """Those that an operator has, each in words."""
    return [
        (figure, figure.spell(value)) for figure in FIGURES if (value := getattr(operator, figure.name)) is not None
    ]
