"""Compares the two graphs: which source value a partitioned value can be, and at what cost."""

from collections.abc import Iterator
from itertools import product
from math import prod

from opmap.graph import LEAVES, Graph, Node, TensorType
from opmap.graph.analyses import producer
from opmap.matching.interface import pair_interfaces
from opmap.matching.kernels.dataflow import Dataflow
from opmap.matching.kernels.words import UNKNOWN, Expansion, KernelRules, Vocabulary, Words

# What an explanation costs. The cheapest is taken; of equally cheap ones, only what they have in common.
REORDERED = 1
CONVERTED = 1
REWRITTEN = 3
UNEXPLAINED = 12

_MOST_PERMUTED = 256
_MOST_COMPARED = 2**16

Pairs = list[tuple[Node, Node]]  # a partitioned value, and the source value that it is
_Pairing = tuple[Pairs, int]  # with its cost


class GraphPair:
    """Both graphs, indexed, and the comparisons between them.

    A comparison is strict unless `lenient`, which allows for what a compiler may insert, drop or convert.
    """

    def __init__(self, source: Graph, partitioned: Graph, rules: KernelRules, merge: bool = False) -> None:
        """`merge` takes repeated computations as merged."""
        self.interface = pair_interfaces(source, partitioned)
        # A weight that was lifted out of the model has another name, and may no longer be the source's input.
        firsts = {inputs[0] for inputs in source.inputs.values() if inputs}
        self.inputs = {
            value: original
            for original, value in self.interface.inputs.items()
            if original in firsts or value.op.startswith(original.op)
        }
        outputs: Pairs = []
        for ours, theirs in self.interface.functions.items():
            if len(source.outputs[ours]) == len(partitioned.outputs[theirs]):
                outputs += zip(partitioned.outputs[theirs], source.outputs[ours], strict=True)
        paired = {*self.inputs, *self.inputs.values()}
        weights = {node for node in (*source, *partitioned) if node.kind == "input" and node not in paired}
        self.source = Dataflow(source, rules, weights, [value for _, value in outputs], merge)
        self.partitioned = Dataflow(partitioned, rules, weights, [value for value, _ in outputs])
        self.vocabulary = Vocabulary(source, rules)
        readings = (self.vocabulary.readings(node) for node in partitioned if node.kind in ("operator", "opaque"))
        self.mentioned = {word for words in {each[0] for each in readings} for word in words}
        self.costs: dict[tuple[Node, Node, bool], int | None] = {}  # a cache, for the search of one call
        self._exact: dict[Words, dict[str, int]] = {}
        self.source.expansion_rules = {op: [*filter(self._is_named, each)] for op, each in rules.expansions.items()}

    def _is_named(self, expansion: Expansion) -> bool:
        """Whether some call names each step that reads the data, and so cannot have been folded."""
        steps = (Node("operator", op) for _, op, operands in expansion.steps if "0" in operands)
        return all(not self.mentioned.isdisjoint(self.vocabulary.spellings(step)) for step in steps)

    def words(self, node: Node, lenient: bool) -> dict[str, int]:
        """Return the words that can stand for a source operator, the likeliest first, each with its cost."""
        spellings = self.vocabulary.spellings(node)
        if spellings not in self._exact:
            self._exact[spellings] = dict.fromkeys(spellings, 0)
        words = self._exact[spellings]
        if lenient and (alike := self.vocabulary.look_alikes(node)):
            words = words | {word: 2 * REWRITTEN for word in alike if word not in words}
        if lenient and self.mentioned.isdisjoint(spellings) and self.is_undivided(node):
            words = words | {UNKNOWN: REWRITTEN}
        return words

    def is_undivided(self, node: Node) -> bool:
        """Whether it is an operator that is neither decomposed nor a part of one."""
        return node.kind == "operator" and node not in self.source.operator_of and not self.source.expansions(node)

    def cost(self, value: Node, original: Node, lenient: bool) -> int | None:
        """Return the cost of taking a partitioned value for a source value, or None if it cannot be that value."""
        if value.kind in LEAVES:
            return 0 if self.inputs.get(value) is original else None
        if value in self.partitioned.constant and self.source.is_weight(original):
            words = self.vocabulary.readings(producer(value))[0]
            added = sum(REWRITTEN if word in self.vocabulary.insertable else UNEXPLAINED for word in words)
            return added if lenient else None
        key = value, original, lenient
        if key not in self.costs:
            cost = type_cost(value.type, original.type, lenient)
            self.costs[key] = cost if cost is not None and self._can_compute(value, original, lenient) else None
        return self.costs[key]

    def _can_compute(self, value: Node, original: Node, lenient: bool) -> bool:
        """Whether the name of the call that computes `value` has the operator of `original` in a fitting position."""
        call, operator = producer(value), producer(original)
        readings = self.vocabulary.readings(call)
        if call is value or len(self.partitioned.results(call)) == 1:
            last = {*readings[0][-1:], *readings[-1][-1:]}
        elif len(readings[0]) == 1 and operator is not original and value.op != original.op:
            return False
        else:
            last = set(readings[0])
        if lenient and (UNKNOWN in last or not last.isdisjoint(self.vocabulary.insertable)):
            return True
        if operator.kind in LEAVES:
            return False
        if not last.isdisjoint(self.words(operator, lenient)):
            return True
        return any(not last.isdisjoint(self.words(parts[-1], lenient)) for parts in self.source.expansions(operator))

    def pair_operands(
        self, values: list[Node], inputs: list[Node], lenient: bool, any_order: bool
    ) -> Iterator[_Pairing]:
        """Yield each way to pair a call's operands, weights aside, with the source values that its members read.

        Both lists are in order of first use, and are paired in that order unless `any_order`. A source value that is
        computed from weights alone needs no partner, as it may have been folded or built into the kernel.
        """
        needed = {original for original in inputs if original not in self.source.constant}
        if len(values) < len(needed) or (len(values) > len(inputs) and not lenient):
            return
        if len(values) * len(inputs) > _MOST_COMPARED or not any_order:
            yield from self._pair_in_order(values, inputs, needed, lenient)
            return
        choices = [
            [
                (at, cost)
                for at, original in enumerate(inputs)
                if (cost := self.cost(value, original, lenient)) is not None
            ]
            for value in values
        ]
        if prod(map(len, choices)) > _MOST_PERMUTED:
            sure = [(value, inputs[each[0][0]]) for value, each in zip(values, choices, strict=True) if len(each) == 1]
            yield next(self._pair_in_order(values, inputs, needed, lenient), (sure, REWRITTEN))
            return
        for chosen in product(*choices):
            places = [at for at, _ in chosen]
            originals = [inputs[at] for at in places]
            repeats = len(places) - len(set(places))  # a value, and a converted copy of it
            if (lenient or not repeats) and needed.issubset(originals):
                cost = sum(cost for _, cost in chosen) + REWRITTEN * repeats + REORDERED * (places != sorted(places))
                yield list(zip(values, originals, strict=True)), cost

    def _pair_in_order(
        self, values: list[Node], inputs: list[Node], needed: set[Node], lenient: bool
    ) -> Iterator[_Pairing]:
        pairs: Pairs = []
        total = 0
        for original in inputs:
            value = values[len(pairs)] if len(pairs) < len(values) else None
            if value and (cost := self.cost(value, original, lenient)) is not None:
                pairs.append((value, original))
                total += cost
            elif original in needed:
                return
        if len(pairs) == len(values):
            yield pairs, total


def type_cost(one: TensorType | None, other: TensorType | None, lenient: bool) -> int | None:
    """Return the cost of taking one type for another, or None if that is impossible.

    Leniently, a value may have another layout or precision.
    """
    if one is None or other is None or one == other:
        return 0
    first, second = one.shape, other.shape
    agree = first is None or second is None
    if first is not None and second is not None and len(first) == len(second):
        agree = all(a == b or a is None or b is None for a, b in zip(first, second, strict=True))
    if agree and one.dtype == other.dtype:
        return 0
    if lenient and (agree or prod(filter(None, first or ())) == prod(filter(None, second or ()))):
        return CONVERTED
    return None
