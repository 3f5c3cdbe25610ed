"""The search for the smallest changes with which a compiler accepts an operator. It knows no format or compiler.

Changes are tried singly and, if none is accepted, in pairs. An accepted number is then raised by bisection. A variant
counts only if it is valid and computes something, which the format checks by running it on the CPU.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, combinations
from typing import NamedTuple

from opmap.formats.operation import OPTIMISED_AWAY, Operation
from opmap.probing.changes.change import Candidate, Change, Kind, Limit
from opmap.probing.changes.operands import operand_changes
from opmap.probing.changes.settings import setting_changes
from opmap.probing.changes.shapes import explicit_shape, layout_changes, rank_changes, size_trials
from opmap.probing.trials import Trials, Verdict

Changes = tuple[Change, ...]  # made together

_BATCH = 8  # pairs at a time; it does not depend on the number of cores, so that the result does not
_USUAL_RANK = 4
_CHECKED_RANGE = 8  # a range up to this long is tried in full before it is called one
_SPECIFICS = re.compile(r"\d+|\([^()]*\)")  # sizes and tensors' names in a compiler's reason


class Accepted(NamedTuple):
    changes: Changes
    ranges: frozenset[str] = frozenset()  # the limits whose smaller numbers are accepted too, by name


class Search:
    """One operator's. It makes at most `bound` trials."""

    def __init__(self, trials: Trials, operation: Operation, bound: int) -> None:
        self.trials, self.operation, self.bound = trials, operation, bound
        self.verdicts: list[Verdict] = []
        self.is_cut_short = False
        self.removed_by: str | None = None  # a change of its operands' form with which the compiler folds it away
        (self.alone,) = trials.run([(operation, [operation])])

    def variant(self, changes: Changes, operation: Operation | None = None) -> Operation | None:
        """The operator, or another like it, with these changes; None if they do not apply."""
        variant = original = operation or self.operation
        try:
            for change in sorted(changes, key=lambda change: change.kind):
                variant = change.apply(variant)
            return self.trials.setup.variants.follow(original, variant)
        except (ArithmeticError, LookupError, ValueError):
            return None

    def fixes(self, peers: Sequence[Operation]) -> list[Accepted]:
        """The best first. Pairs are tried only if no single change is accepted."""
        operation = self.operation
        sources = operand_changes(operation), setting_changes(operation, peers), explicit_shape(operation)
        candidates = list(
            filter(None, chain(*sources, self._sizes(), layout_changes(operation), rank_changes(operation)))
        )
        candidates.sort(key=lambda each: each[0].kind)
        verdicts = self._ask([[(change,) for change in candidate] for candidate in candidates])
        singles = [(each[verdict.choice], verdict) for each, verdict in zip(candidates, verdicts, strict=False)]
        found: list[Changes] = [(change,) for change, verdict in singles if verdict.outcome == "accepted"]
        folded = [each.text for each, verdict in singles if each.kind == Kind.FORM and verdict.reason == OPTIMISED_AWAY]
        self.removed_by = next(filter(None, folded), None)
        # A lower rank also helps by chance, when the axis that it drops is the one at fault.
        if len(operation.data.shape) <= _USUAL_RANK:
            found = [changes for changes in found if changes[0].kind != Kind.RANK] or found
        if not found and not self.removed_by:
            found = self._pairs(singles)
        return [self._raised(changes) for changes in _smallest(found)]

    def _ask(self, trials: Sequence[Sequence[Changes]], compiles: bool = True) -> list[Verdict]:
        """The verdicts of as many trials as the bound allows."""
        allowed = trials[: max(self.bound - len(self.verdicts), 0)] if compiles else trials
        self.is_cut_short |= len(allowed) < len(trials)
        verdicts = self.trials.run(((self.operation, list(map(self.variant, each))) for each in allowed), compiles)
        self.verdicts += verdicts if compiles else []
        return verdicts

    def _sizes(self) -> Iterable[Candidate]:
        """One candidate for each set of sizes that must change together."""
        ways = list(size_trials(self.operation))
        verdicts = self._ask([[(change,) for change in each] for each in ways], compiles=False)
        valid = [each[v.choice] for each, v in zip(ways, verdicts, strict=True) if v.outcome == "accepted"]
        return {change.subjects: change.limit.lowest() for change in reversed(valid) if change.limit}.values()

    def _pairs(self, singles: list[tuple[Change, Verdict]]) -> list[Changes]:
        """Those that are accepted in the first batch that has any, and their like."""

        def cost(single: tuple[Change, Verdict]) -> int:
            change, verdict = single
            if verdict.outcome == "invalid":  # it may be valid with the other, as two exclusive flags are
                return 10 * len(Kind) + change.kind
            # A compiler that gives another reason has probably got past the first. Nearly all need fixed sizes.
            is_progress = _SPECIFICS.sub("", verdict.reason) != _SPECIFICS.sub("", self.alone.reason)
            return change.kind - len(Kind) * (is_progress or change.kind == Kind.FORM)

        usable = [each for each in singles if each[1].outcome != "invalid" or each[0].kind == Kind.VALUE]
        ordered = sorted(combinations(usable, 2), key=lambda pair: sum(map(cost, pair)))
        pairs: list[Changes] = [(a, b) for (a, _), (b, _) in ordered if a.subjects.isdisjoint(b.subjects)]
        for start in range(0, len(pairs), _BATCH):
            if found := self._accepted(pairs[start : start + _BATCH]):
                subjects = set(map(_subjects, found))
                return found + self._accepted([pair for pair in pairs[start + _BATCH :] if _subjects(pair) in subjects])
            if self.is_cut_short:
                break
        return []

    def _accepted(self, trials: list[Changes]) -> list[Changes]:
        verdicts = self._ask([[changes] for changes in trials])
        return [changes for changes, verdict in zip(trials, verdicts, strict=False) if verdict.outcome == "accepted"]

    def _raised(self, changes: Changes) -> Accepted:
        """The same fix with each limit in turn as high as is accepted."""
        ranges = set()
        for position, change in enumerate(changes):
            if change.limit:
                number, is_range = self._bisect(
                    changes[:position] + changes[position + 1 :], change.limit, change.number
                )
                changes = (*changes[:position], change.limit.at(number), *changes[position + 1 :])
                ranges |= {change.limit.name} if is_range else set()
        return Accepted(changes, frozenset(ranges))

    def _bisect(self, others: Changes, limit: Limit, start: int) -> tuple[int, bool]:
        """An accepted number, from the accepted `start` upwards, and whether it is the end of a range of them."""
        known: dict[int, str] = {start: "accepted", limit.current: "refused"}

        def outcomes(numbers: Iterable[int]) -> None:
            fresh = [number for number in numbers if number not in known]
            verdicts = self._ask([[(*others, limit.at(number))] for number in fresh])
            known.update(zip(fresh, [verdict.outcome for verdict in verdicts], strict=False))

        low, high = start, limit.current
        while high - low > 1 and not self.is_cut_short:
            # Small numbers are quick to compile, and most limits are small.
            middle = min((low + high) // 2, 4 * max(low, 1))
            outcomes([middle])
            low, high = (middle, high) if known.get(middle) == "accepted" else (low, middle)
        below = range(start, low) if low - start <= _CHECKED_RANGE else [low - 1]
        outcomes(below)
        is_range = known.get(low + 1) == "refused" and all(known.get(n) in ("accepted", "invalid") for n in below)
        return low, is_range and low > start


def _subjects(changes: Changes) -> frozenset[str]:
    return frozenset().union(*[change.subjects for change in changes])


def _smallest(found: list[Changes]) -> list[Changes]:
    """Without those that touch all that another does, and more; and with one rank, the highest."""
    kept = [each for each in found if not any(_subjects(other) < _subjects(each) for other in found)]
    ranks = [each for each in kept if each[-1].kind == Kind.RANK]
    return [each for each in kept if each not in ranks[1:]]
