"""A small change to an operator."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import IntEnum

from opmap.formats.operation import Operation


class Kind(IntEnum):
    """In the order in which fixes are tried and shown: those that disturb a model least come first."""

    FORM = 0  # a constant for an operand, or fixed sizes
    BOUND = 1  # a smaller number in an attribute or parameter
    TYPE = 2
    VALUE = 3  # any other value for an attribute or parameter
    OPERAND = 4  # its quantisation, its values, or leaving it out
    SIZE = 5
    LAYOUT = 6  # another order of its axes
    RANK = 7


@dataclass(frozen=True)
class Change:
    kind: Kind
    subjects: frozenset[str]  # the parts of the operator that it touches
    apply: Callable[[Operation], Operation]
    text: str = ""  # empty if it only changes attributes and parameters, which the variant shows
    limit: "Limit | None" = None  # if it is one of a series
    number: int = 0  # its place in that series


# Changes to the same end, of which the first that makes a valid model is tried.
Candidate = list[Change]


@dataclass(frozen=True)
class Limit:
    """Changes that bring something down from `current` to a smaller number."""

    name: str
    current: int
    change: Callable[[int], Change]

    def at(self, number: int) -> Change:
        return replace(self.change(number), limit=self, number=number)

    def candidate(self, numbers: Iterable[int]) -> Candidate:
        return [self.at(number) for number in dict.fromkeys(numbers) if number < self.current]

    def lowest(self, least: int = 1) -> Candidate:
        """The smallest valid number, which is the likeliest to be accepted. Bisection goes up from there."""
        powers = [2**power for power in range(self.current.bit_length())]
        return self.candidate([least, *sorted({3, *powers})])
