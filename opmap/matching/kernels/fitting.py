"""Which source operators one call holds, given the source values that its results are.

A set of operators is grown backwards from those values. It fits if it uses up the words of the call's name, keeps its
inner values to itself, and reads what the call's operands can be.
"""

from collections import Counter, deque
from collections.abc import Iterator
from functools import lru_cache
from heapq import heappop, heappush
from typing import Literal, NamedTuple, get_args

from opmap.graph import LEAVES, Node
from opmap.graph.analyses import depth_first
from opmap.matching.kernels.links import REORDERED, REWRITTEN, UNEXPLAINED, Links, Pairs, type_cost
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


def find_fits(links: Links, call: Node, results: Pairs) -> list[Fit]:
    """Every fit that needs no rewrite, or else every fit that does."""
    links.costs.clear()
    readings = links.vocabulary.readings
    has_unnamed = UNKNOWN in links.mentioned and any(
        UNKNOWN in readings(each)[0][-1:] for each in (call, *call.operands) if each.kind == "opaque"
    )
    for lenient in (True,) if has_unnamed else (False, True):  # what an unnamed kernel makes never fits exactly
        costs = [type_cost(value.type, original.type, lenient) for value, original in results]
        if None in costs:
            continue
        for words in readings(call):
            if fits := _search(links, call, results, words, lenient):
                extra = sum(filter(None, costs))
                return [fit._replace(cost=fit.cost + extra) for fit in fits] if extra else fits
    return []


def _search(links: Links, call: Node, results: Pairs, words: Words, lenient: bool) -> list[Fit]:
    """Try the likeliest moves, then all with one departure from them, then with two, and so on."""
    attempts = min(max(_EFFORT // (len(words) + 1), _ATTEMPTS[0]), _ATTEMPTS[1])
    fits: list[Fit] = []
    for strategy in _STRATEGIES:
        plans: deque[dict[int, int]] = deque([{}])
        for _ in range(attempts):
            plan = plans.popleft()
            attempt = _Attempt(links, call, results, words, lenient)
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
    def __init__(self, links: Links, call: Node, results: Pairs, words: Words, lenient: bool) -> None:
        self.links, self.source, self.call, self.words, self.lenient = links, links.source, call, words, lenient
        compiled = links.partitioned
        self.values = [value for value in dict.fromkeys(compiled.operands[call]) if not compiled.is_weight(value)]
        self.roots = dict.fromkeys([original for _, original in results])
        self.spare = len(compiled.results(call)) - len(self.roots)  # results that no source value is known for
        self.left = dict(_counted(words))
        self.taken: list[_Move] = []
        self.passed: dict[Node, None] = {}
        self.inner: dict[Node, list[Node]] = {}  # the values inside, each to those that it is computed from
        self.inside: set[Node] = set()  # the source's nodes that are inside, wholly or in part
        self.forks: list[int] = []  # the number of moves wherever there was a choice
        self.cost = 0

    def grow(self, strategy: _Strategy, plan: dict[int, int]) -> bool:
        """`plan` gives the move to make at some forks. Values are met after all that read them, and weights last."""
        source, seen = self.source, set(self.roots)
        waiting = sorted(
            (root in source.constant, -source.order[root], index, root) for index, root in enumerate(self.roots)
        )
        room = len(self.values)
        while waiting:
            node = heappop(waiting)[-1]
            moves = self.moves(node, strategy)
            if not moves:
                return False
            kind, form, word, cost = move = moves[plan.get(len(self.forks), 0) if len(moves) > 1 else 0]
            if len(moves) > 1:
                self.forks.append(len(moves))
            if kind == "leave":
                room -= node not in source.constant
                if room < 0:
                    return False
                continue
            if kind == "take":
                self.left[word] -= 1
                self.taken.append(move)
            elif node.kind != "projection":
                self.passed[node] = None
            if (kind == "take" or node.kind == "projection") and self.escapes(node):
                self.spare -= 1
            self.cost += cost
            self.inside.add(source.owners.get(node, node))
            self.inner[node] = source.operands[form][: 1 if kind == "pass" else None]
            for operand in self.inner[node]:
                if operand not in seen and operand.kind != "constant":
                    seen.add(operand)
                    heappush(waiting, (operand in source.constant, -source.order[operand], len(seen), operand))
        return True

    def escapes(self, node: Node) -> bool:
        """Whether something outside reads a value that is not known to be a result."""
        users = self.source.users.get(node, ())
        if node in self.roots or self.inside.issuperset(users):
            return False
        return any(user not in self.inside and user in self.source.live for user in users)

    def moves(self, node: Node, strategy: _Strategy) -> list[_Move]:
        source, rules, is_root = self.source, self.source.rules, node in self.roots
        leave = _Move("leave", node)
        if node.kind in LEAVES:
            return [leave]
        moves = []
        if len(self.taken) < len(self.words) and (self.spare > 0 or not self.escapes(node)):
            moves = [_Move("pass", node)] if node.kind == "projection" else list(self.takes(node))
        if source.results(node)[0] is not node:
            return moves
        if is_root:  # which is an operand too if the call is wholly the compiler's own
            return [*moves, leave] if self.lenient and self.links.vocabulary.insertable >= set(self.words) else moves
        if source.operands[node] and node not in source.owners:
            if node.op in rules.annotations:
                moves.append(_Move("pass", node))
            elif self.lenient and node.op in rules.removable:
                moves.append(_Move("pass", node, cost=REWRITTEN))
        if not moves or node in source.constant or self.can_leave(node):
            moves.insert(len(moves) if moves and self.is_likely(moves[0], strategy) else 0, leave)
        return moves

    def is_likely(self, move: _Move, strategy: _Strategy) -> bool:
        if move.kind == "pass" or move.node in self.source.constant:
            return strategy != "up to tuples" or move.node.kind != "projection"
        return strategy != "in order" or move.word == self.words[-1 - len(self.taken)]

    def takes(self, node: Node) -> Iterator[_Move]:
        expansions = self.source.expansions(node) if node.op in self.source.expansion_rules else ()
        for form in (node, *[parts[-1] for parts in expansions]):
            for word, cost in self.links.words(form, self.lenient).items():
                if self.left.get(word):
                    yield _Move("take", form, word, cost)
                    break

    def can_leave(self, node: Node) -> bool:
        cost, lenient = self.links.cost, self.lenient
        return len(self.values) > _MOST_PREVIEWED or any(cost(each, node, lenient) is not None for each in self.values)

    def fits(self) -> Iterator[Fit]:
        cost, rules = self.cost, self.source.rules
        if inserted := len(self.words) - len(self.taken):
            insertable = self.links.vocabulary.insertable
            if not self.lenient or any(left and word not in insertable for word, left in self.left.items()):
                return
            cost += REWRITTEN * inserted
        taken = sorted(self.taken, key=lambda move: self.source.order[move.node])
        members = [move.node for move in taken]
        remaining = iter(self.words)
        cost += REORDERED * (not all(move.word in remaining for move in taken))
        exact = not self.lenient
        if self.call.kind == "operator" and members and members[0] not in self.source.owners:
            ours, theirs = members[0].attrs, self.call.attrs
            differ = any(ours[key] != theirs[key] for key in ours.keys() & theirs.keys() - rules.volatile)
            cost, exact = cost + UNEXPLAINED // 2 * differ, exact and not differ
        read = [self.resolve(value) for member in members for value in self.source.operands[member]]
        inputs = [value for value in dict.fromkeys(read if members else self.roots) if value not in self.inner]
        if self.call.placement.region:
            cost += REORDERED * (self.took_second_operand(members) + self.split_operators(inputs))
        free = self.lenient or len(self.words) > 1 or any(member.op in rules.commutative for member in members)
        for pairs, extra in self.links.line_up(self.values, inputs, self.lenient, free):
            extra += REORDERED * self.reads_in_other_order(pairs)
            yield Fit(cost + extra, members, list(self.passed), pairs, exact)

    def resolve(self, value: Node) -> Node:
        """Look through what was passed."""
        while value in self.passed:
            value = self.source.operands[value][0]
        return value

    def split_operators(self, inputs: list[Node]) -> int:
        """How often the region's boundary runs through a decomposed operator, or past the tuple of its results.

        Back ends mostly take all parts of a batch norm or none. Its last `add` could otherwise pass for the next one.
        """
        source = self.source
        opened = {source.owners.get(move.node) for move in self.taken}
        crossed = [node for node in self.inner if node.kind == "projection" and node not in self.roots]
        parted = sum(value in source.owners and value not in source.constant for value in inputs)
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
