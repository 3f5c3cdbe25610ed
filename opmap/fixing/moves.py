"""Choosing what to try next: one rewrite for each operator that is a problem, all for the same build."""

from collections.abc import Collection, Iterable

from opmap.fixing.judging import Goal, is_on_host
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
        """For a trial that has a report."""
        draft, (causes, others) = trial.draft, self.problems(trial)
        rewrites = self._trials.propose(draft, causes | others)
        may_speculate = trial.focus is None  # a part says nothing of the whole model's costs
        for wanted in (causes, others):
            offered = [
                each for each in rewrites if (each.is_speculative and may_speculate) or wanted & {*each.operators}
            ]
            steps = self._choose(draft, offered, causes)
            if moves := [*map(Move, steps), *self._replacements(draft.makers_of(wanted), steps)]:
                self.tried.update(move.step for move in moves)
                return moves
        return []

    def speculative(self, draft: Draft) -> list[Step]:
        """All the rewrites that may save work, whether tried or not."""
        rewrites = [each for each in self._trials.propose(draft, ()) if each.is_speculative]
        return [draft.step(each, is_for_refusal=False) for each in rewrites]

    def problems(self, trial: Trial) -> list[set[str]]:
        """The anchors of the goal's problems. Of a part, only what is on the host counts."""
        assert trial.report
        return [
            {a for each in same if (trial.focus is None or is_on_host(each)) and (a := trial.draft.anchor(each))}
            for same in self._goal.problems(trial.report)
        ]

    def _choose(self, draft: Draft, rewrites: list[Rewrite], refused: Collection[str]) -> list[Step]:
        """The first untried rewrite for each operator. Only copies of one rule may share an operator."""
        chosen: list[Step] = []
        taken: dict[str, Step] = {}
        next_round = draft.plan.next_round
        for rewrite in rewrites:
            parents = frozenset(draft.makers_of(rewrite.operators))
            is_for_refusal = any(each in refused for each in rewrite.operators)
            step = Step(rewrite, parents, next_round, is_for_refusal)
            if step in self.tried or step.is_circular or step.depth > _DEEPEST:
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
