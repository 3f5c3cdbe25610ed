"""The search: rewrite until no rule is left to try, and then take back every rewrite that did not help.

A rewrite stays while the search goes on even if it has gained nothing yet, since it may uncover a further cause, or
help only together with another. A whole build can take minutes, so rewrites are first rehearsed on the part of the
model that is on the host, and only those that help there are tried on the whole.
"""

from collections.abc import Iterable
from dataclasses import replace

from opmap.fixing.curing import find_cure, with_copies
from opmap.fixing.judging import Goal, host_work
from opmap.fixing.moves import Moves
from opmap.fixing.plans import Move, Plan, Step
from opmap.fixing.trials import Focus, Trial, Trials
from opmap.graph.analyses import grouped
from opmap.reports.proofs import Comparison

MOST_BUILDS = 60  # after which no new rewrite is tried
_MOST_PART_BUILDS = 120
_LARGEST_PART = 0.5  # of the operators: a larger part would not build much sooner than the whole


class Search:
    def __init__(self, trials: Trials, goal: Goal, start: Trial) -> None:
        self._trials, self._goal, self._start = trials, goal, start
        self.moves = Moves(trials, goal)
        self.furthest = start  # the last trial of the exploration
        self.declined: list[tuple[list[Step], Trial, Trial]] = []  # speculative steps, the build with and without
        self._best = start
        self._cures: set[Step] = set()  # those that a failing subgraph was shown to need
        self._suspects: Focus = frozenset()  # the operators that have been a problem in any build

    def run(self) -> tuple[Trial, Comparison | None]:
        """The best build whose model agrees with the original. It is the first build if nothing helps."""
        self.furthest = self.explore(self._start)
        trial = self._without_failed_cures(self.furthest)
        trial = self._pruned(self._best if self._goal.is_better(self._best, trial) else trial)
        trial = self._with_savings(trial if self._goal.is_better(trial, self._start) else self._start)
        if trial is self._start:
            return self._start, None
        if (comparison := self._trials.compare(trial.draft)).verdict != "different":
            return trial, comparison
        trial = self._pruned(self._trials.build(self._agreeing(trial.draft.plan)))
        if self._goal.is_better(trial, self._start):
            comparison = self._trials.compare(trial.draft)
            if comparison.verdict != "different":
                return trial, comparison
        return self._start, comparison

    @property
    def is_cut_short(self) -> bool:
        return self._trials.builds >= MOST_BUILDS

    def explore(self, trial: Trial, until_it_builds: bool = False) -> Trial:
        """Rewrite a model, or a part of it, for as long as there is anything to try."""
        while not (until_it_builds and trial.report) and not self.is_cut_short:
            if trial.focus is not None and self._trials.part_builds >= _MOST_PART_BUILDS:
                break
            if trial.report and (moves := self._moves(trial)):
                trial = self._advance(trial, moves)
            elif trial.failure and (plan := self._mended(trial)) != trial.draft.plan:
                trial = self._trials.build(plan, trial.focus)
            else:
                break
            if trial.focus is None and self._goal.is_better(trial, self._best):
                self._best = trial
        return trial

    def _moves(self, trial: Trial) -> list[Move]:
        """If the host has a small part of the model, the rewrites that help that part; or else any that are untried."""
        assert trial.report
        draft, (causes, others) = trial.draft, self.moves.problems(trial)
        focus = draft.all_origins(causes | others).intersection(host_work(trial)) - self._suspects
        self._suspects |= draft.all_origins(causes | others)
        is_small = 0 < len(focus) <= _LARGEST_PART * len(trial.report.operators)
        if trial.focus is None and is_small and self._trials.propose(draft, causes | others):
            before = self._trials.build(draft.plan, focus)
            if steps := [step for step in self._rehearsed(before) if step not in draft.proofs]:
                return list(map(Move, steps))
        return self.moves.next(trial)

    def _rehearsed(self, before: Trial) -> list[Step]:
        """The steps with which some operators of a part leave less to the host."""
        if not before.report:
            return []
        after = self.explore(before)
        old, new = host_work(before), host_work(after)
        return [step for step, sources in after.draft.sources.items() if sum(new[a] - old[a] for a in sources) < 0]

    def _advance(self, trial: Trial, moves: list[Move]) -> Trial:
        """Make the moves, but for those that break the build."""
        following = self._trials.build(trial.draft.plan.after(moves), trial.focus)
        if following.report:
            return following
        causes = list(grouped(moves, lambda move: move.step.cause).values())
        if len(causes) == 1:
            repaired = self.explore(following, until_it_builds=True)
            return repaired if repaired.report else trial
        for half in (causes[: len(causes) // 2], causes[len(causes) // 2 :]):
            trial = self._advance(trial, [move for same in half for move in same])
        return trial

    def _mended(self, trial: Trial) -> Plan:
        """The plan with a cure for the failure, or else without the steps that made its culprits."""
        assert trial.failure
        draft, culprits = self._trials.draft(trial.draft.plan), self._trials.culprits(trial)
        cure = find_cure(self._trials, draft, culprits, self.moves.tried)
        if not cure and (blamed := {step.cause for step in draft.makers_of(culprits)}):
            return draft.plan.without([step for step in draft.plan if step.cause in blamed])
        if culprits and not cure:
            return draft.plan
        cure = with_copies(self._trials, draft, set(culprits.values()), cure)
        self._cures.update(cure)
        self.moves.tried.update(cure)
        if not trial.failure.report:
            return draft.plan.after(map(Move, cure))
        # The compiler had partitioned the model, so the same build can try what helps the host's operators.
        cured = {anchor for step in cure for anchor in step.rewrite.operators}
        moves = self._moves(replace(trial, report=trial.failure.report, failure=None))
        return draft.plan.after([*map(Move, cure), *(m for m in moves if cured.isdisjoint(m.step.rewrite.operators))])

    def _without_failed_cures(self, trial: Trial) -> Trial:
        """Take back at once all the steps that left something on the host, if the build is no worse for it."""
        return self._without(trial, self._uncured(trial) - self._cures) if trial.report else trial

    def _pruned(self, trial: Trial) -> Trial:
        """Take back each cause's steps in turn, the latest first, unless their gain is plain without a build."""
        for steps in reversed(grouped(trial.draft.plan, lambda step: step.cause).values()):
            if trial.report and not (self._cures.issuperset(steps) or self._is_plain_gain(trial, steps)):
                before, trial = trial, self._without(trial, steps)
                if trial is not before and steps[0].rewrite.is_speculative:
                    self.declined.append((steps, before, trial))
        return trial

    def _with_savings(self, trial: Trial) -> Trial:
        """Try each speculative rewrite that the exploration left out, in place of the one that it chose, if any."""
        offered = [step for each in (self._start, trial) if each.report for step in self.moves.speculative(each.draft)]
        steps = [step for step in dict.fromkeys(offered) if step not in self.furthest.draft.proofs]
        for same in grouped(steps, lambda step: step.cause).values():
            anchors = {anchor for step in same for anchor in step.rewrite.operators}
            rivals = [step for step in trial.draft.plan if not anchors.isdisjoint(step.rewrite.operators)]
            if not self.is_cut_short and all(step.rewrite.is_speculative for step in rivals):
                new = self._trials.build(trial.draft.plan.without(rivals).after(map(Move, same)))
                goal = Goal() if rivals else self._goal  # a rival gives way only if it is better in no figure
                trial = new if goal.is_better(new, trial) else trial
        return trial

    def _is_plain_gain(self, trial: Trial, steps: list[Step]) -> bool:
        """Whether the steps took refused operators off the host, into regions that are there without them too."""
        assert trial.report
        if self._start.report and not self._start.report.regions:
            return False  # one operator may have kept all the others on the host
        draft, report = trial.draft, trial.report
        sources = frozenset().union(*(draft.sources.get(step, ()) for step in steps))
        if not all(step.is_for_refusal for step in steps) or not sources.isdisjoint(self._unsolved(trial)):
            return False
        joined, settled = set[str | None](), set[str | None]()
        for operator in report.operators:
            origins, regions = draft.all_origins([draft.anchor(operator)]), [p.region for p in operator.placements]
            joined.update(regions if origins & sources else ())
            settled.update(() if origins & self._suspects else regions)
        return len(report.regions) <= 1 or joined <= settled

    def _unsolved(self, trial: Trial) -> Focus:
        return trial.draft.all_origins(set().union(*self.moves.problems(trial)))

    def _uncured(self, trial: Trial) -> set[Step]:
        makers = trial.draft.makers_of(set().union(*self.moves.problems(trial)))
        return {step for maker in makers for step in maker.ancestry}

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
