"""Finds the source operators that one call can hold, given the source values of its results.

A set of operators is grown backwards from those values. It fits if it has an operator for each word of the call's name,
nothing outside reads its inner values, and its inputs can be the call's operands.
"""

from collections import Counter, deque
from collections.abc import Iterator
from functools import lru_cache
from heapq import heappop, heappush
from typing import Literal, NamedTuple, get_args

from opmap.graph import LEAVES, Node
from opmap.graph.analyses import depth_first
from opmap.matching.kernels.graph_pair import REORDERED, REWRITTEN, UNEXPLAINED, GraphPair, Pairs, type_cost
from opmap.matching.kernels.words import UNKNOWN, Words

_ATTEMPTS = (8, 200)  # the fewest and the most in a search
_EFFORT = 4000  # attempts times the operators in each
_MOST_PREVIEWED = 16
# Which operators to try first. A name lists them in the source's order, except that of a merged region,
# which holds all that it can, or all up to the next tuple.
_Strategy = Literal["in order", "up to tuples", "all"]
_STRATEGIES: tuple[_Strategy, ...] = get_args(_Strategy)


class Fit(NamedTuple):
    """`members` are source operators, or parts of them. `skipped` ones lie on the way, but left no code."""

    cost: int
    members: list[Node]
    skipped: list[Node]
    pairs: Pairs  # for the call's operands
    exact: bool  # whether it needs no rewrite


class _Move(NamedTuple):
    """What to do with a source value: leave it as an operand, pass through it, or take `node` in for a word."""

    kind: Literal["leave", "pass", "take"]
    node: Node
    word: str = ""
    cost: int = 0


def find_fits(graphs: GraphPair, call: Node, results: Pairs) -> list[Fit]:
    """Return every fit that needs no rewrite or, if there is none, every fit that does."""
    graphs.costs.clear()
    readings = graphs.vocabulary.readings
    has_unnamed = UNKNOWN in graphs.mentioned and any(
        UNKNOWN in readings(each)[0][-1:] for each in (call, *call.operands) if each.kind == "opaque"
    )
    for lenient in (True,) if has_unnamed else (False, True):  # what an unnamed kernel makes never fits exactly
        costs = [type_cost(value.type, original.type, lenient) for value, original in results]
        if None in costs:
            continue
        for words in readings(call):
            if fits := _search(graphs, call, results, words, lenient):
                extra = sum(filter(None, costs))
                return [fit._replace(cost=fit.cost + extra) for fit in fits] if extra else fits
    return []


def _search(graphs: GraphPair, call: Node, results: Pairs, words: Words, lenient: bool) -> list[Fit]:
    """Search by limited discrepancy: the likeliest moves first, then with one other move, then two, and so on."""
    attempts = min(max(_EFFORT // (len(words) + 1), _ATTEMPTS[0]), _ATTEMPTS[1])
    fits: list[Fit] = []
    for strategy in _STRATEGIES:
        plans: deque[dict[int, int]] = deque([{}])
        for _ in range(attempts):
            plan = plans.popleft()
            attempt = _Attempt(graphs, call, results, words, lenient)
            if attempt.grow(strategy, plan):
                fits += attempt.fits()
            if attempt.forks and len(plans) < attempts:
                forks = list(enumerate(attempt.forks))[max(plan, default=-1) + 1 :]
                plans.extend({**plan, at: move} for at, moves in forks for move in range(1, moves))
            if not plans:
                return fits
    return [] if lenient else fits  # a rival may have gone unseen, so only an exact fit will do


_counted = lru_cache(maxsize=1024)(Counter[str])


class _Attempt:
    """One try at growing the set of source operators for a call."""

    def __init__(self, graphs: GraphPair, call: Node, results: Pairs, words: Words, lenient: bool) -> None:
        self.graphs, self.source, self.call, self.words, self.lenient = graphs, graphs.source, call, words, lenient
        compiled = graphs.partitioned
        self.operands = [value for value in dict.fromkeys(compiled.operands[call]) if not compiled.is_weight(value)]
        self.roots = dict.fromkeys([original for _, original in results])
        self.unknown_results = len(compiled.results(call)) - len(self.roots)  # those without a known source value
        self.unused_words = dict(_counted(words))  # how often each word can still be used
        self.taken: list[_Move] = []
        self.passed: dict[Node, None] = {}
        self.inner: dict[Node, list[Node]] = {}  # the values inside, each to those that it is computed from
        self.inside: set[Node] = set()  # the source's nodes that are inside, wholly or in part
        self.forks: list[int] = []  # the number of moves wherever there was a choice
        self.cost = 0

    def grow(self, strategy: _Strategy, plan: dict[int, int]) -> bool:
        """Grow the set back from the results, and return False at a dead end.

        `plan` gives the move to make at some forks; at the others it is the likeliest. A value is visited after all its
        users, and weights last.
        """
        source, seen = self.source, set(self.roots)
        waiting = sorted(
            (root in source.constant, -source.order[root], index, root) for index, root in enumerate(self.roots)
        )
        room = len(self.operands)  # how many more source values can be left as operands
        while waiting:
            node = heappop(waiting)[-1]
            moves = self.moves(node, strategy)
            if not moves:
                return False
            move = moves[plan.get(len(self.forks), 0) if len(moves) > 1 else 0]
            if len(moves) > 1:
                self.forks.append(len(moves))
            if move.kind == "leave":
                room -= node not in source.constant
                if room < 0:
                    return False
                continue
            self.include(node, move)
            for operand in self.inner[node]:
                if operand not in seen and operand.kind != "constant":
                    seen.add(operand)
                    heappush(waiting, (operand in source.constant, -source.order[operand], len(seen), operand))
        return True

    def include(self, node: Node, move: _Move) -> None:
        """Record a move that takes a source value into the call, or passes through it."""
        if move.kind == "take":
            self.unused_words[move.word] -= 1
            self.taken.append(move)
        elif node.kind != "projection":
            self.passed[node] = None
        if (move.kind == "take" or node.kind == "projection") and self.escapes(node):
            self.unknown_results -= 1
        self.cost += move.cost
        self.inside.add(self.source.operator_of.get(node, node))
        self.inner[node] = self.source.operands[move.node][: 1 if move.kind == "pass" else None]

    def escapes(self, node: Node) -> bool:
        """Whether something outside reads a value that is not known to be a result."""
        users = self.source.users.get(node, ())
        if node in self.roots or self.inside.issuperset(users):
            return False
        return any(user not in self.inside and user in self.source.live for user in users)

    def moves(self, node: Node, strategy: _Strategy) -> list[_Move]:
        """Return the moves that are possible at a source value, the likeliest first."""
        source, rules, is_root = self.source, self.source.rules, node in self.roots
        leave = _Move("leave", node)
        if node.kind in LEAVES:
            return [leave]
        moves = []
        if len(self.taken) < len(self.words) and (self.unknown_results > 0 or not self.escapes(node)):
            moves = [_Move("pass", node)] if node.kind == "projection" else list(self.taking_moves(node))
        if source.results(node)[0] is not node:
            return moves
        if is_root:  # which is an operand too if the call is wholly the compiler's own
            return [*moves, leave] if self.lenient and self.graphs.vocabulary.insertable >= set(self.words) else moves
        if source.operands[node] and node not in source.operator_of:
            if node.op in rules.annotations:
                moves.append(_Move("pass", node))
            elif self.lenient and node.op in rules.removable:
                moves.append(_Move("pass", node, cost=REWRITTEN))
        if not moves or node in source.constant or self.can_be_operand(node):
            moves.insert(len(moves) if moves and self.is_likely(moves[0], strategy) else 0, leave)
        return moves

    def is_likely(self, move: _Move, strategy: _Strategy) -> bool:
        if move.kind == "pass" or move.node in self.source.constant:
            return strategy != "up to tuples" or move.node.kind != "projection"
        return strategy != "in order" or move.word == self.words[-1 - len(self.taken)]

    def taking_moves(self, node: Node) -> Iterator[_Move]:
        """Yield a move for the operator, and for each of its decompositions, if the name has a word left for it."""
        expansions = self.source.expansions(node) if node.op in self.source.expansion_rules else ()
        for form in (node, *[parts[-1] for parts in expansions]):
            for word, cost in self.graphs.words(form, self.lenient).items():
                if self.unused_words.get(word):
                    yield _Move("take", form, word, cost)
                    break

    def can_be_operand(self, node: Node) -> bool:
        """Whether a source value can be one of the call's operands."""
        cost, lenient = self.graphs.cost, self.lenient
        return len(self.operands) > _MOST_PREVIEWED or any(
            cost(each, node, lenient) is not None for each in self.operands
        )

    def fits(self) -> Iterator[Fit]:
        """Yield a fit of the grown set for each way to pair the call's operands with the values that the set reads."""
        if not self.accounts_for_words():
            return
        taken = sorted(self.taken, key=lambda move: self.source.order[move.node])
        members = [move.node for move in taken]
        read = [self.resolve(value) for member in members for value in self.source.operands[member]]
        inputs = [value for value in dict.fromkeys(read if members else self.roots) if value not in self.inner]
        cost, exact = self.cost + self.name_cost(taken), not self.lenient
        if self.has_other_attributes(members):
            cost, exact = cost + UNEXPLAINED // 2, False
        if self.call.placement.region:
            cost += REORDERED * (self.took_second_operand(members) + self.split_operators(inputs))
        commutative = self.source.rules.commutative
        any_order = self.lenient or len(self.words) > 1 or any(member.op in commutative for member in members)
        for pairs, extra in self.graphs.pair_operands(self.operands, inputs, self.lenient, any_order):
            extra += REORDERED * self.reads_in_other_order(pairs)
            yield Fit(cost + extra, members, list(self.passed), pairs, exact)

    def accounts_for_words(self) -> bool:
        """Whether each word of the call's name has an operator or, leniently, names one that compilers insert."""
        if len(self.taken) == len(self.words):
            return True
        insertable = self.graphs.vocabulary.insertable
        return self.lenient and all(word in insertable for word, count in self.unused_words.items() if count)

    def name_cost(self, taken: list[_Move]) -> int:
        """Return the cost of words without an operator, and of operators in another order than their words."""
        remaining = iter(self.words)
        is_in_order = all(move.word in remaining for move in taken)
        return REWRITTEN * (len(self.words) - len(taken)) + REORDERED * (not is_in_order)

    def has_other_attributes(self, members: list[Node]) -> bool:
        """Whether the call is a plain operator with an attribute that differs from the source operator's."""
        if self.call.kind != "operator" or not members or members[0] in self.source.operator_of:
            return False
        ours, theirs = members[0].attrs, self.call.attrs
        return any(ours[key] != theirs[key] for key in ours.keys() & theirs.keys() - self.source.rules.volatile)

    def resolve(self, value: Node) -> Node:
        """Return the value behind any operators that were passed through."""
        while value in self.passed:
            value = self.source.operands[value][0]
        return value

    def split_operators(self, inputs: list[Node]) -> int:
        """How often the region's boundary runs through a decomposed operator, or past the tuple of its results.

        Back ends mostly take all parts of a batch norm or none. Its last `add` could otherwise pass for the next one.
        """
        source = self.source
        opened = {source.operator_of.get(move.node) for move in self.taken}
        crossed = [node for node in self.inner if node.kind == "projection" and node not in self.roots]
        parted = sum(value in source.operator_of and value not in source.constant for value in inputs)
        return parted + 2 * sum(source.operands[node][0] in opened for node in crossed)

    def took_second_operand(self, members: list[Node]) -> bool:
        """Whether the region holds the second operand of `add(conv, conv)` alone. A pattern tries the first first."""
        sums = (self.source.operands[node] for node in members if node.op in self.source.rules.commutative)
        return any(
            pair[0].op == pair[-1].op and pair[0] not in self.inner and pair[-1] in self.inner for pair in sums if pair
        )

    def reads_in_other_order(self, pairs: Pairs) -> bool:
        """Whether the kernel's code meets its operands in another order than the operators do.

        This tells which side of a sum was fused, when both sides look the same.
        """
        kernel, operands = self.call.kernel, self.call.operands
        if kernel is None or len(kernel.reads) < 2 or len(pairs) < 2 or len(self.roots) > 1:
            return False
        met = [node for node, is_done in depth_first([*self.roots], lambda n: self.inner.get(n, ())) if not is_done]
        originals = dict(pairs)
        read = [originals[operands[at]] for at in kernel.reads if at < len(operands) and operands[at] in originals]
        wanted = dict.fromkeys(read)
        return list(wanted) != [node for node in met if node in wanted]
