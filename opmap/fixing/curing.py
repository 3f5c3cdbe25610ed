"""Finding the rewrites with which a failing subgraph builds. Only that subgraph is built, so each try is quick."""

from collections.abc import Collection
from itertools import islice

from opmap.fixing.judging import is_on_host
from opmap.fixing.plans import Cause, Move, Step
from opmap.fixing.trials import Draft, Trials
from opmap.formats.editing import Rewrite
from opmap.graph.analyses import grouped

_LONGEST_CHAIN = 3  # a rewrite, one of what that has made, and so on
_MOST_TRIES = 16  # for each length


def find_cure(trials: Trials, draft: Draft, culprits: Collection[str], tried: set[Step]) -> list[Step]:
    """The shortest chain of rewrites that ends the failure, or none. One that leaves nothing on the host is preferred.

    `tried` has the steps to pass over, and gets those that are tried here.
    """
    focus = draft.all_origins(culprits)
    level = [(draft, set(culprits))]
    for _ in range(_LONGEST_CHAIN):
        candidates = ((base, steps) for base, wanted in level for steps in _candidates(trials, base, wanted, tried))
        failing, fallback = [], None
        for base, steps in islice(candidates, _MOST_TRIES):
            tried.update(steps)
            new = trials.draft(base.plan.after(map(Move, steps)))
            if new.proofs.keys().isdisjoint(steps):
                continue
            chain = [step for step in new.plan if step not in draft.proofs]
            if not (report := trials.build(new.plan, focus).report):
                failing.append((new, {anchor for anchor, maker in new.makers.items() if maker in steps}))
            elif not any(map(is_on_host, report.operators)):
                return chain
            else:
                fallback = fallback or chain
        if fallback:
            return fallback
        level = failing
    return []


def with_copies(trials: Trials, draft: Draft, ops: Collection[str], cure: list[Step]) -> list[Step]:
    """A cure at each place where it matches among the operators of some types, which spares each copy a bisection."""
    wanted, known = trials.anchors_of(draft, ops), draft.proofs.keys()
    for cause in dict.fromkeys(step.cause for step in cure):
        steps = _steps(draft, trials.propose(draft, wanted)).get(cause, [])
        draft = trials.draft(draft.plan.after(map(Move, steps)))
        wanted = {anchor for anchor, maker in draft.makers.items() if maker.cause == cause}
    return [step for step in draft.plan if step not in known]


def _candidates(trials: Trials, draft: Draft, wanted: set[str], tried: set[Step]) -> list[list[Step]]:
    """The untried steps by their cause. A failure is a pattern's, so rewrites of more of its operators come first."""
    rewrites = [each for each in trials.propose(draft, wanted) if not wanted.isdisjoint(each.operators)]
    rewrites.sort(key=lambda each: -len(wanted.intersection(each.operators)))
    return [steps for steps in _steps(draft, rewrites).values() if not tried.issuperset(steps)]


def _steps(draft: Draft, rewrites: list[Rewrite]) -> dict[Cause, list[Step]]:
    steps = [draft.step(each, is_for_refusal=True) for each in rewrites]
    return grouped([step for step in steps if not step.is_circular], lambda step: step.cause)
