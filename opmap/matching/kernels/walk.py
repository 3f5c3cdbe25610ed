"""Chooses a fit for every call of the partitioned graph: backwards from the outputs, then forwards past rewrites."""

from collections import Counter
from heapq import heappop, heappush

from opmap.graph import LEAVES, Node
from opmap.graph.analyses import producer
from opmap.matching.kernels.fitting import Fit, find_fits
from opmap.matching.kernels.graph_pair import REWRITTEN, UNEXPLAINED, GraphPair, Pairs
from opmap.matching.kernels.words import UNKNOWN

_LOOKAHEAD = (4, 16)  # in calls; the longer only settles ties
_MOST_USERS = 32
_MOST_NEARBY = 256
_MOST_CACHED = 10_000  # look-ahead results; those of calls that the walk has passed only take memory


class Walk:
    """`fits` has the operators that each call certainly holds. The calls in `incomplete` hold others too."""

    def __init__(self, graphs: GraphPair, backwards: bool = True) -> None:
        self.graphs, self.source, self.partitioned = graphs, graphs.source, graphs.partitioned
        self.fits: dict[Node, Fit] = {}
        self.incomplete: set[Node] = set()
        self.ambiguous: set[Node] = set()  # source operators that may as well be in another call
        self.call_of: dict[Node, Node] = {}  # a source operator or part, to the call that holds it
        self.originals: dict[Node, Node] = dict(graphs.inputs)  # a partitioned value to the source's
        # For each unmatched call, the source values that its users take its results for.
        self._claims: dict[Node, dict[Node, Node]] = {}
        self._cached_fits: dict[object, list[Fit]] = {}
        self._lookaheads: dict[tuple[object, int], tuple[int, int]] = {}
        self.calls = [node for node in self.partitioned.nodes if node.kind not in (*LEAVES, "projection")]
        if backwards:
            self._match_backwards(list(zip(self.partitioned.exits, self.source.exits, strict=True)))
        self._match_forwards()
        if backwards and self._restart():
            self._match_forwards()
        self._clear_caches()

    def _clear_caches(self) -> None:
        self._cached_fits.clear()
        self._lookaheads.clear()

    @property
    def unexplained(self) -> list[Node]:
        return [call for call in self.calls if call not in self.fits or call in self.incomplete]

    @property
    def inserted(self) -> list[Node]:
        """The calls that are wholly the compiler's own."""
        empty = {call for call, fit in self.fits.items() if not fit.members} - self.incomplete
        return [call for call in self.calls if call in empty]

    def _match_backwards(self, pairs: Pairs) -> None:
        """Match calls backwards from some paired values. A call comes after its users, which identify its results."""
        waiting: list[tuple[int, Node]] = []
        queued: set[Node] = set()
        while True:
            for value, original in pairs:
                call = producer(value)
                self.originals.setdefault(value, original)
                if call.kind in LEAVES or call in self.fits:
                    continue
                self._claims.setdefault(call, {}).setdefault(original, value)
                if call not in queued:
                    queued.add(call)
                    heappush(waiting, (-self.partitioned.order[call], call))
            if not waiting:
                return
            call = heappop(waiting)[1]
            results = [(value, original) for original, value in self._claims[call].items()]
            if len(self._lookaheads) > _MOST_CACHED:
                self._clear_caches()
            is_disputed = len(results) > len(self.partitioned.results(call))
            pairs = [] if is_disputed else self._choose_fit(call, self._available_fits(call, results))

    def _available_fits(self, call: Node, results: Pairs) -> list[Fit]:
        """Return a call's fits that use no operator which another call already holds."""
        fits = self._cached_fits.pop((call, *results), None)
        return [
            fit
            for fit in (find_fits(self.graphs, call, results) if fits is None else fits)
            if self.call_of.keys().isdisjoint(fit.members)
        ]

    def _choose_fit(self, call: Node, fits: list[Fit]) -> Pairs:
        """Record a call's best fit, or what equally good fits have in common. Return the pairs for its operands."""
        if len(fits) > 1:  # most rivals fail at the very next call, which is quick to see
            faults = [(self._contradictions(fit), self._fails_at_next_call(fit)) for fit in fits]
            fewest = min(faults)
            fits = [fit for fit, fault in zip(fits, faults, strict=True) if fault == fewest]
        for depth in _LOOKAHEAD:
            if len(fits) > 1:
                fits = self._cheapest(fits, depth)
        if not fits:
            return []
        fit = fits[0]
        for rival in fits[1:]:
            members, skipped = set(rival.members), set(rival.skipped)
            claims = {(producer(value), original) for value, original in rival.pairs}  # in whichever order
            if members != set(fit.members):
                self.incomplete.add(call)
            fit = Fit(
                fit.cost,
                [node for node in fit.members if node in members],
                [node for node in fit.skipped if node in skipped],
                [pair for pair in fit.pairs if (producer(pair[0]), pair[1]) in claims],
                fit.exact,
            )
        self.fits[call] = fit
        self._claims.pop(call, None)
        self.call_of.update(dict.fromkeys(fit.members, call))
        return [pair for pair in fit.pairs if not self.source.is_weight(pair[1])]

    def _cheapest(self, fits: list[Fit], depth: int) -> list[Fit]:
        """Return the fits with the lowest score when looking `depth` calls ahead."""
        costs = [(self._contradictions(fit), *self._look_ahead(fit, depth)) for fit in fits]
        least = min(costs)
        best = fits[costs.index(least)]
        for fit, cost in zip(fits, costs, strict=True):
            # Among casts that the compiler added, a slightly lower cost does not tell which is the source's own.
            if not fit.exact and cost[:2] == least[:2] and cost[2] < least[2] + REWRITTEN:
                differing = set(fit.members).symmetric_difference(best.members)
                self.ambiguous.update(node for node in differing if node.op in self.source.rules.insertable)
        return [fit for fit, cost in zip(fits, costs, strict=True) if cost == least]

    def _contradictions(self, fit: Fit) -> int:
        """Count the operands that a fit pairs with another source value than the walk already has."""
        return sum(self.originals.get(value, original) is not original for value, original in fit.pairs)

    def _look_ahead(self, fit: Fit, depth: int) -> tuple[int, int]:
        """Score a fit by the calls that produce its operands: how near the first misfit is, then their cost."""
        if not depth:
            return 0, fit.cost
        before = [self._best_score(call, results, depth - 1) for call, results in self._claims_of(fit).items()]
        return max([nearness for nearness, _ in before], default=0), fit.cost + sum(cost for _, cost in before)

    def _fails_at_next_call(self, fit: Fit) -> bool:
        """Whether some call that produces one of a fit's operands then has no fit."""
        return any(self._best_score(call, results, 0)[0] for call, results in self._claims_of(fit).items())

    def _claims_of(self, fit: Fit) -> dict[Node, Pairs]:
        """Return a fit's pairs by the call that produces the operand, without inputs and weights."""
        claims: dict[Node, Pairs] = {}
        for value, original in fit.pairs:
            if value.kind not in LEAVES and not self.source.is_weight(original):
                claims.setdefault(producer(value), []).append((value, original))
        return claims

    def _best_score(self, call: Node, results: Pairs, depth: int) -> tuple[int, int]:
        """Return the look-ahead score of a call's best fit."""
        if len(results) < len(self.partitioned.results(call)) and not self._has_one_final_operator(call):
            return 0, 0
        key = (call, *results)
        if (key, depth) not in self._lookaheads:
            if key not in self._cached_fits:
                self._cached_fits[key] = find_fits(self.graphs, call, results)
            costs = [self._look_ahead(fit, depth) for fit in self._cached_fits[key]]
            # A kernel of unknown name that does not fit tells nothing against the calls after it.
            nearness = 0 if UNKNOWN in self.graphs.vocabulary.readings(call)[0] else depth + 1
            self._lookaheads[key, depth] = min(costs, default=(nearness, UNEXPLAINED * nearness))
        return self._lookaheads[key, depth]

    def _has_one_final_operator(self, call: Node) -> bool:
        """Whether one operator gives all of a call's results, so that any of them leads to all that it holds."""
        return len(self.partitioned.results(call)) == 1 or len(self.graphs.vocabulary.readings(call)[0]) == 1

    def _match_forwards(self) -> None:
        """Where a rewrite stopped the backward walk, match each call among the users of its matched operands."""
        for call in self.calls:
            if call in self.fits:
                continue
            known = [self.originals[value] for value in self.partitioned.operands[call] if self._is_settled(value)]
            if known:
                start = min(known, key=lambda original: len(self.source.users.get(original, ())))
                self._match_if_unique(call, self._nearby(start, len(self.graphs.vocabulary.readings(call)[-1])))

    def _is_settled(self, value: Node) -> bool:
        call = producer(value)
        return value in self.originals and (call.kind in LEAVES or call in self.fits)

    def _nearby(self, start: Node, steps: int) -> list[Node]:
        """Return the unmatched source operators at most `steps` after a value, or none if they are too many."""
        found: dict[Node, None] = {}
        front = [self.source.operator_of.get(start, start)]
        for _ in range(steps):
            users = [self.source.users[value] for node in front for value in self.source.results(node)]
            if any(len(each) > _MOST_USERS for each in users) or len(found) > _MOST_NEARBY:
                return []
            front = list({node: None for each in users for node in each if node not in found})
            found.update(dict.fromkeys(front))
        return [node for node in found if node not in self.call_of]

    def _match_if_unique(self, call: Node, candidates: list[Node]) -> bool:
        """Match a call if exactly one of the candidate operators gives it an exact fit. Return whether it did."""
        value = self.partitioned.results(call)[-1]
        found = []
        for candidate in candidates if self._has_one_final_operator(call) else ():
            results = list(zip(self.partitioned.results(call), self.source.results(candidate), strict=False))
            if self.graphs.cost(value, results[-1][1], lenient=False) is not None:
                fits = [fit for fit in self._available_fits(call, results) if fit.exact]
                if fits := [fit for fit in fits if not self._contradictions(fit)]:
                    found.append((results, fits))
        if len(found) != 1:
            return False
        results, fits = found[0]
        if not {original for _, original in results}.issuperset(self._claims.get(call, ())):
            return False  # its users took it for something else
        self.originals.update(results)
        self._match_backwards(self._choose_fit(call, fits))
        return True

    def _restart(self) -> bool:
        """Resume between two rewrites, at each call whose last operator and type are unique among the unmatched.

        Return whether any call was matched.
        """
        vocabulary = self.graphs.vocabulary
        calls = [call for call in self.calls if call not in self.fits]
        mentions = Counter(word for call in self.unexplained for word in vocabulary.readings(call)[0])
        free: dict[str, list[Node]] = {}
        for node in self.source.nodes if calls else ():
            if node.kind == "operator" and node not in self.call_of:
                for word in vocabulary.spellings(node):
                    free.setdefault(word, []).append(node)
        typed: dict[object, list[Node]] = {}
        for word, nodes in free.items():
            for node in nodes if len(nodes) == mentions[word] else ():
                typed.setdefault((word, node.type), []).append(node)
        keys = {call: (*vocabulary.readings(call)[0][-1:], call.type) for call in calls}
        repeats = Counter(keys.values())
        anchors = [call for call, key in keys.items() if repeats[key] == len(typed.get(key, ())) == 1]
        return (
            sum(call not in self.fits and self._match_if_unique(call, typed[keys[call]]) for call in reversed(anchors))
            > 0
        )
