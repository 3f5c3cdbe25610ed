"""The values that are the same before and after one pass.

Most passes keep the variables that hold them. For the others there are equal computations, and a walk in lock step
from what is already anchored.
"""

from collections import defaultdict

from opmap.compilers.relax.record import Outline, RecordedValue
from opmap.graph.analyses import ValueNumbers
from opmap.graph.rules import Rules

Pair = tuple[int, int]  # indices into the old and the new outline
_LIFTED = "_transform_params"  # after an entry's name: where LiftTransformParams moves its work on weights


def is_alike(before: RecordedValue, after: RecordedValue) -> bool:
    """Whether two values differ at most in their attributes, types and operands."""
    return before[:2] == after[:2] and len(before.operands) == len(after.operands)


class NumberedOutline:
    """An outline with value numbers, which can be compared with those of the outline on the pass's other side."""

    def __init__(self, outline: Outline) -> None:
        self.values, self.inputs, self.outputs = outline
        self.numbers: list[int] = []
        self.anchored: set[int] = set()
        self.shared: set[int] = set()  # the numbers that the other side has too

    def is_free(self, index: int) -> bool:
        """Whether a value may still turn out to be any of the other side's."""
        taken = index in self.anchored or self.numbers[index] in self.shared
        return not taken or self.values[index].kind == "constant"


class KeptValues:
    def __init__(self, old: Outline, new: Outline, rules: Rules) -> None:
        self.old, self.new, self._rules = NumberedOutline(old), NumberedOutline(new), rules
        self.pairs: set[Pair] = set()
        kept = self._kept()
        self._number(kept + self._lifted())
        for pair in kept:
            self._pair(*pair)
        for entry, outputs in old.outputs.items():
            if len(outputs) == len(new.outputs.get(entry, ())):
                found = [self._align(*pair) for pair in zip(outputs, new.outputs[entry], strict=True)]
                kept += [self._pair(*pair) for pair in found if pair]
        self._spread(kept)
        self._pair_leftovers()

    def _kept(self) -> list[Pair]:
        """Values that one variable holds, and inputs of one name."""
        before, after = self.old.values, self.new.values
        holders = {(value.entry, name): a for a, value in enumerate(before) for name in value.variables}
        inputs = {(value.entry, value.op): a for a, value in enumerate(before) if value.kind == "input"}
        found = []
        for b, value in enumerate(after):
            olds = {holders[value.entry, name] for name in value.variables if (value.entry, name) in holders}
            namesake = inputs.get((value.entry, value.op)) if value.kind == "input" else None
            if not olds and namesake is not None and before[namesake].type == value.type:
                olds = {namesake}
            found += [(a, b) for a in sorted(olds)]
        return found

    def _lifted(self) -> list[Pair]:
        """An entry's last inputs, and the fields of the tuple that its new function for weights takes."""
        found: list[Pair] = []
        for entry, inputs in self.old.inputs.items():
            if entry + _LIFTED not in self.old.inputs and (taken := self.new.inputs.get(entry + _LIFTED)):
                fields = [b for b, value in enumerate(self.new.values) if value.kind == "projection"]
                fields = [b for b in fields if self.new.values[b].operands == taken] or taken
                pairs = list(zip(reversed(inputs), reversed(fields), strict=False))
                if all(self.old.values[a].type == self.new.values[b].type for a, b in pairs):
                    found += pairs
        return found

    def _number(self, identical: list[Pair]) -> None:
        table = ValueNumbers()

        def number(value: RecordedValue, numbers: list[int], alone: int) -> int:
            operands = [numbers[operand] for operand in value.operands]
            key = alone if value.kind == "input" else (value.entry.removesuffix(_LIFTED), *value[:3], *operands)
            return table[key]

        old, new = self.old.numbers, self.new.numbers
        for a, value in enumerate(self.old.values):
            old.append(number(value, old, a))
        earliest = {b: a for a, b in sorted(identical, reverse=True)}
        for b, value in enumerate(self.new.values):
            new.append(old[earliest[b]] if b in earliest else number(value, new, ~b))
        self.old.shared = self.new.shared = set(old).intersection(new)

    def _pair(self, a: int, b: int) -> Pair:
        self.pairs.add((a, b))
        self.old.anchored.add(a)
        self.new.anchored.add(b)
        return a, b

    def _are_equal(self, a: int, b: int) -> bool:
        return (a, b) in self.pairs or self.old.numbers[a] == self.new.numbers[b]

    def _unwrap(self, side: NumberedOutline, index: int, wanted: RecordedValue | None = None) -> int:
        """The value behind any casts and changes of layout that may be new or rewritten; or the one like `wanted`."""
        while (value := side.values[index]).op in self._rules.insertable and value.operands and side.is_free(index):
            if wanted and value[:3] == wanted[:3]:
                break
            index = value.operands[0]
        return index

    def _align(self, a: int, b: int) -> Pair | None:
        """What can be anchored, given two values that are used in the same place."""
        if self._are_equal(a, b):
            return a, b
        x, y = a, self._unwrap(self.new, b, self.old.values[a])
        if self.old.values[x][:3] != self.new.values[y][:3]:
            x = self._unwrap(self.old, a)
        free = self.old.is_free(x) and self.new.is_free(y)
        folded = self.new.values[b].kind == "constant"
        if not folded and (self._are_equal(x, y) or (free and is_alike(self.old.values[x], self.new.values[y]))):
            return x, y
        free = self.old.is_free(a) and self.new.is_free(b)
        return (a, b) if free and self.old.values[a].type == self.new.values[b].type else None

    def _spread(self, pending: list[Pair]) -> None:
        """A call that is still the same operator has the same operands, which tells look-alike blocks apart."""
        while pending:
            a, b = pending.pop()
            before, after = self.old.values[a], self.new.values[b]
            if is_alike(before, after):
                found = self._operands(before, after)
            elif after.op in self._rules.insertable and after.operands:  # the old variable holds a cast of the result
                inner = self._unwrap(self.new, after.operands[0])
                found = [(a, inner)] if self.new.is_free(inner) and is_alike(before, self.new.values[inner]) else []
            else:
                continue
            pending += [self._pair(*pair) for pair in found if pair not in self.pairs]

    def _operands(self, before: RecordedValue, after: RecordedValue) -> list[Pair]:
        """All of them in pairs, or none if any is in doubt."""
        operands = list(zip(before.operands, after.operands, strict=True))
        if before.kind == "projection":  # of what may be a larger kernel now
            x, y = operands[0]
            return operands if self._are_equal(x, y) or is_alike(self.old.values[x], self.new.values[y]) else []
        found = [pair for x, y in operands if (pair := self._align(x, y))]
        guessed = [(x, y) for x, y in found if not self._are_equal(x, y) and self.new.values[y].kind != "constant"]
        if before.op in self._rules.commutative and len(guessed) > 1:
            olds, news = [self.old.values[x].op for x, _ in guessed], [self.new.values[y].op for _, y in guessed]
            if olds != news or (olds[0] == olds[1] and any(self._names_differ(*pair) for pair in guessed)):
                return []
        return found if len(found) == len(operands) else []

    def _names_differ(self, a: int, b: int) -> bool:
        """A pass that gives a value another type makes a new variable for it, under the old name."""
        return self.old.values[a].name != self.new.values[b].name

    def _pair_leftovers(self) -> None:
        """Equal values that nothing anchored uses: dead code, or what comes before a rewrite."""
        leftovers: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for position, side in enumerate((self.old, self.new)):
            for index, number in enumerate(side.numbers):
                if index not in side.anchored:
                    leftovers[number][position].append(index)
        for olds, news in leftovers.values():
            if len(olds) == len(news) or len(news) == 1:
                for position, a in enumerate(olds):
                    self._pair(a, news[position % len(news)])
