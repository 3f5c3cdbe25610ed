"""Choosing what to try next: one rewrite for each operator that is a problem, all for the same build."""

from collections.abc import Collection, Iterable

from opmap.fixing.judging import Goal
from opmap.fixing.plans import Move, Step
from opmap.fixing.trials import Draft, Trial, Trials
from opmap.formats.editing import Rewrite

_DEEPEST = 5  # rewrites of what rewrites have made


class Moves:
    """Offers no step twice, so that the search ends."""

    def __init__(self, trials: Trials, goal: Goal) -> None:
        self._trials, self._goal = trials, goal
        self.tried: set[Step] = set()
        self._alternatives: dict[Step, list[Step]] = {}  # the other rewrites that matched a step's operators

    def next(self, trial: Trial) -> list[Move]:
        moves = self._for_failure(trial) if trial.failure else self._for_host(trial)
        self.tried.update(move.step for move in moves)
        return moves

    def _for_host(self, trial: Trial) -> list[Move]:
        assert trial.report
        draft = trial.draft
        causes, others = ({a for a in map(draft.anchor, each) if a} for each in self._goal.problems(trial.report))
        rewrites = self._trials.propose(draft, causes | others)
        for wanted in (causes, others):
            offered = [each for each in rewrites if each.is_speculative or not wanted.isdisjoint(each.operators)]
            steps = self._choose(draft, offered, causes)
            if moves := [*map(Move, steps), *self._replacements(_makers(draft, wanted), steps)]:
                return moves
        return []

    def _for_failure(self, trial: Trial) -> list[Move]:
        """Bisection finds one copy of a cause. The others are rewritten with it, and spared a bisection each."""
        draft, culprits = trial.draft, self._trials.culprits(trial)
        found = self._trials.propose(draft, culprits) if culprits else []
        causes = {step.cause for step in self._choose(draft, found, ())}
        if not causes:
            blamed = {step.cause for step in _makers(draft, culprits)}
            return self._replacements([step for step in draft.plan if step.cause in blamed], [])
        kinds = {(each.rule, each.kind) for each in found}
        alike = self._trials.propose(draft, self._trials.anchors_of(draft, set(culprits.values())))
        offered = [each for each in alike if (each.rule, each.kind) in kinds]
        refused = {anchor for each in offered for anchor in each.operators} if len(causes) == 1 else set()
        return [Move(step) for step in self._choose(draft, offered, refused) if step.cause in causes]

    def _choose(self, draft: Draft, rewrites: list[Rewrite], refused: Collection[str]) -> list[Step]:
        """The first untried rewrite for each operator. Only copies of one rule may share an operator."""
        chosen: list[Step] = []
        taken: dict[str, Step] = {}
        next_round = draft.plan.next_round
        for rewrite in rewrites:
            parents = frozenset(_makers(draft, rewrite.operators))
            is_for_refusal = any(each in refused for each in rewrite.operators)
            step = Step(rewrite, parents, next_round, is_for_refusal)
            is_circular = any(step.cause == each.cause for parent in parents for each in parent.ancestry)
            if step in self.tried or is_circular or step.depth > _DEEPEST:
                continue
            sharing = dict.fromkeys(taken[each] for each in rewrite.operators if each in taken)
            if rivals := [each for each in sharing if each.rewrite.rule != rewrite.rule]:
                self._alternatives[rivals[0]].append(step)
            else:
                chosen.append(step)
                self._alternatives[step] = []
                taken.update(dict.fromkeys(rewrite.operators, step))
        return chosen

    def _replacements(self, stuck: Iterable[Step], fresh: list[Step]) -> list[Move]:
        """For steps whose operators are still a problem: the next alternative to each, or to its nearest ancestor.

        A step is left as it is while a fresh step builds on it.
        """
        busy = {each for step in fresh for each in step.ancestry}
        moves = []
        for step in stuck:
            for old in sorted(step.ancestry, key=lambda each: (-each.round, each.rewrite)):
                if old in busy:
                    break
                if untried := [each for each in self._alternatives.get(old, ()) if each not in self.tried]:
                    self._alternatives[untried[0]] = untried[1:]
                    moves.append(Move(untried[0], old))
                    busy |= old.ancestry
                    break
        return moves


def _makers(draft: Draft, anchors: Iterable[str]) -> list[Step]:
    return list(dict.fromkeys(draft.makers[each] for each in sorted(anchors) if each in draft.makers))
