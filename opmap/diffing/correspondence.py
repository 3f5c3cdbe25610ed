"""Which operators of two reports stand for each other: pairs, and the operators that belong with a pair."""

from dataclasses import dataclass, field
from functools import cached_property

from opmap.diffing.model import Edit, Form, Pair
from opmap.reports.model import Operator, Report


@dataclass
class Correspondence:
    old: Report
    new: Report
    pairs: list[Pair] = field(default_factory=list)  # see `Diff.pairs`
    edits: dict[Pair, tuple[Edit, ...]] = field(default_factory=dict)
    reordered: set[int] = field(default_factory=set)  # indices into the old report's operators
    forms: dict[Pair, Form] = field(default_factory=dict)  # of the pairs whose operator has another form now
    owners: dict[Pair, Pair] = field(default_factory=dict)  # by an unpaired operator, the pair that it is a part of
    # If the model's quantisation changed: by each unpaired conversion, the pairs next to it, the likelier owner first.
    conversions: dict[Pair, list[Pair]] = field(default_factory=dict)
    from_float: set[Pair] = field(default_factory=set)  # the pairs that are quantised only now
    is_requantised: bool = False  # whether any pair's quantisation changed
    was_float: bool = False  # whether no operator of the old model was quantised

    @cached_property
    def pair_of(self) -> list[dict[int, Pair]]:
        """For the old and the new report, each operator's pair by its index. Ask only once `pairs` is complete."""
        return [{index: pair for pair in self.pairs if (index := pair[side]) is not None} for side in (0, 1)]

    def operators(self, pair: Pair) -> tuple[Operator | None, Operator | None]:
        first, second = pair
        return (
            None if first is None else self.old.operators[first],
            None if second is None else self.new.operators[second],
        )
