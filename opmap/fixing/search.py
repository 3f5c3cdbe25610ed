"""The search: rewrite until no rule is left to try, and then take back every rewrite that did not help.

A rewrite stays while the search goes on even if it has gained nothing yet, since it may uncover a further cause, or
help only together with another.
"""

from collections.abc import Iterable

from opmap.fixing.judging import Goal
from opmap.fixing.moves import Moves
from opmap.fixing.plans import Move, Plan, Step
from opmap.fixing.trials import Trial, Trials
from opmap.graph.analyses import grouped
from opmap.reports.proofs import Comparison

MOST_BUILDS = 60  # after which no new rewrite is tried


class Search:
    def __init__(self, trials: Trials, goal: Goal, start: Trial) -> None:
        self._trials, self._goal, self._start = trials, goal, start
        self.moves = Moves(trials, goal)
        self.furthest = start  # the last trial of the exploration
        self._best = start

    def run(self) -> tuple[Trial, Comparison | None]:
        """The best build whose model agrees with the original. It is the first build if nothing helps."""
        self.furthest = self._explore(self._start)
        trial = self._without_failed_cures(self.furthest)
        trial = self._pruned(self._best if self._goal.is_better(self._best, trial) else trial)
        if not self._goal.is_better(trial, self._start):
            return self._start, None
        if (comparison := self._trials.compare(trial.draft)).verdict != "different":
            return trial, comparison
        trial = self._pruned(self._trials.build(self._agreeing(trial.draft.plan)))
        if self._goal.is_better(trial, self._start):
            comparison = self._trials.compare(trial.draft)
            if comparison.verdict != "different":
                return trial, comparison
        return self._start, comparison

    def _explore(self, trial: Trial, until_it_builds: bool = False) -> Trial:
        while self._trials.builds < MOST_BUILDS and not (until_it_builds and trial.report):
            if not (moves := self.moves.next(trial)):
                break
            trial = self._advance(trial, moves)
            if self._goal.is_better(trial, self._best):
                self._best = trial
        return trial

    def _advance(self, trial: Trial, moves: list[Move]) -> Trial:
        """Make the moves, but for those that break a build that worked."""
        following = self._trials.build(trial.draft.plan.after(moves))
        if following.report or trial.failure:
            return following
        causes = list(grouped(moves, lambda move: move.step.cause).values())
        if len(causes) == 1:
            repaired = self._explore(following, until_it_builds=True)
            return repaired if repaired.report else trial
        for half in (causes[: len(causes) // 2], causes[len(causes) // 2 :]):
            trial = self._advance(trial, [move for same in half for move in same])
        return trial

    def _without_failed_cures(self, trial: Trial) -> Trial:
        """Take back at once all the steps that left something on the host, if the build is no worse for it."""
        return self._without(trial, self._uncured(trial)) if trial.report else trial

    def _pruned(self, trial: Trial) -> Trial:
        """Take back each cause's steps in turn, the latest first, unless their gain is plain without a build."""
        for steps in reversed(grouped(trial.draft.plan, lambda step: step.cause).values()):
            if not trial.report:
                break
            is_whole = len(trial.report.regions) <= 1 and self._uncured(trial).isdisjoint(steps)
            if not (is_whole and all(step.is_for_refusal for step in steps)):
                trial = self._without(trial, steps)
        return trial

    def _uncured(self, trial: Trial) -> set[Step]:
        assert trial.report
        draft = trial.draft
        anchors = [draft.anchor(operator) for each in self._goal.problems(trial.report) for operator in each]
        return {step for anchor in anchors if anchor in draft.makers for step in draft.makers[anchor].ancestry}

    def _without(self, trial: Trial, steps: Iterable[Step]) -> Trial:
        simpler = self._trials.build(trial.draft.plan.without(list(steps)))
        return trial if self._goal.is_better(trial, simpler) else simpler

    def _agreeing(self, plan: Plan) -> Plan:
        """The plan without the causes that change the whole model's results, though each passed its own proof."""
        causes = list(grouped(plan, lambda step: step.cause).values())
        wrong: list[Step] = []
        for at, steps in enumerate(causes):
            later = [step for each in causes[at + 1 :] for step in each]
            if self._trials.compare(self._trials.draft(plan.without([*wrong, *later]))).verdict == "different":
                wrong += steps
        return plan.without(wrong)
