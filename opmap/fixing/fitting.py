"""`fix --max-memory`: the fastest build that keeps a budget, by the compiler's options and by rewrites at the peak.

If no build keeps it, no speed is given up, and the nearest size is reported.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import inf

from opmap.budgets import costs
from opmap.compilers.protocols import MemoryTuner
from opmap.fixing.judging import compiler_costs, host_work
from opmap.fixing.plans import Move, Plan, Step
from opmap.fixing.trials import Trial, Trials
from opmap.graph.analyses import grouped
from opmap.reports.model import Report
from opmap.wording import shorten, size

_MOST_BUILDS = 24  # for each set of options
_PATIENCE = 2  # stronger rewrites in a row that gain nothing, after which no further one is tried


class Budget:
    """The most bytes for each of some pools of memory."""

    def __init__(self, sizes: Iterable[tuple[str, int]]) -> None:
        self.sizes: Mapping[str, int] = dict(sorted(sizes, reverse=True))  # of two for one pool, the smaller

    def check(self, report: Report) -> None:
        """Raise an error if the compiler gives no figure for a pool."""
        for pool, most in self.sizes.items():
            list(costs.memory(report, pool, most))

    def excess(self, report: Report | None) -> float:
        if not report or not self.sizes.keys() <= report.memory.keys():
            return inf
        return sum(max(costs.memory_used(report, pool) - most, 0) for pool, most in self.sizes.items())

    def breaches(self, nearest: Report | None) -> list[str]:
        """For each pool that the nearest build overfills, by how much, and what runs at its peak."""
        if not nearest:
            return ["--max-memory is not reached: the model does not build."]
        found = []
        for pool, most in self.sizes.items():
            if (used := costs.memory_used(nearest, pool)) > most:
                allocation = nearest.allocations.get(pool)
                indices = allocation.steps[allocation.peak].indices if allocation else ()
                ops = list(dict.fromkeys(nearest.operators[index].op for index in indices))
                peak = f", with its peak at {shorten(', '.join(ops))}" * bool(ops)
                found.append(f"--max-memory {pool}={most} is not reached: the nearest build needs {size(used)}{peak}.")
        return found

    def reached(self, nearest: Report) -> str:
        """The options for the budget that a build keeps."""
        sizes = {pool: max(most, costs.memory_used(nearest, pool)) for pool, most in self.sizes.items()}
        return " ".join(f"--max-memory {pool}={most}" for pool, most in sizes.items())

    def over(self, report: Report, only_peak: bool = False) -> set[int]:
        """The operators that run while a pool holds more than it may."""
        found: set[int] = set()
        for pool, allocation in report.allocations.items():
            if report.memory[pool] > (most := self.sizes.get(pool, inf)):
                others = () if only_peak else (step for step in allocation.steps if step.bytes > most)
                found.update(index for step in (allocation.steps[allocation.peak], *others) for index in step.indices)
        return found


def fit(trials: Trials, budget: Budget, bases: Sequence[Trial]) -> Trial:
    """The fastest build within the budget, or else the nearest. Each base is used only if those before it fail."""
    builder = trials.builder
    choices = [(), *(builder.memory_options(budget.sizes) if isinstance(builder, MemoryTuner) else ())]
    found: list[Trial] = []
    for base in bases:
        if base.report and not budget.excess(base.report):
            return base
        found += [_Fitter(trials, budget, base, options).run() for options in choices if base.report]
        if not all(budget.excess(each.report) for each in found):
            break
    return min(found, key=lambda each: (budget.excess(each.report), _cycles(each)), default=bases[0])


def price(before: Report, after: Report) -> dict[str, float]:
    """The share by which each of the compiler's figures grew, if it did."""
    old, new = compiler_costs(before), compiler_costs(after)
    return {name: new[name] / old[name] - 1 for name in new if 0 < old.get(name, 0) < new[name]}


class _Fitter:
    """Lowers one peak after another. The rewrites of one kind of operator form a ladder, from the mildest up."""

    def __init__(self, trials: Trials, budget: Budget, base: Trial, options: tuple[str, ...]) -> None:
        self._trials, self._budget, self._base, self._options = trials, budget, base, options
        self._tried: set[Plan] = set()

    def run(self) -> Trial:
        trial = self._build(self._base.draft.plan)
        while 0 < self._excess(trial) < inf:
            found = [each for ladder in self._ladders(trial) if (each := self._climb(trial, ladder))]
            if not found:
                break
            trial = min(found, key=lambda each: (self._excess(each), _cycles(each)))
        for steps in list(grouped(self._added(trial), lambda step: step.cause).values())[:-1]:
            trial = min(self._build(trial.draft.plan.without(steps)), trial, key=self._excess)
        return trial if self._excess(trial) < inf else self._base

    def _ladders(self, trial: Trial) -> list[list[list[Step]]]:
        """For each kind at the peak, its rewrites by rule. Copies over the budget are rewritten along with it."""
        draft, peak = self._base.draft, self._over(trial, only_peak=True)
        wanted = self._over(trial).union(*(step.rewrite.operators for step in self._added(trial)))
        rewrites = self._trials.propose(draft, wanted, for_memory=True)
        steps = [draft.step(each, is_for_refusal=False) for each in rewrites]
        kinds = grouped(steps, lambda step: step.rewrite.kind).values()
        at_peak = [same for same in kinds if any(peak.intersection(step.rewrite.operators) for step in same)]
        return [list(grouped(same, lambda step: step.cause).values()) for same in at_peak]

    def _climb(self, trial: Trial, ladder: list[list[Step]]) -> Trial | None:
        """The mildest rung that keeps the budget or moves the peak elsewhere; or else the one that gains most."""
        operators = {anchor for rung in ladder for step in rung for anchor in step.rewrite.operators}
        current = [step for step in self._added(trial) if operators.intersection(step.rewrite.operators)]
        first = max((at + 1 for at, rung in enumerate(ladder) if set(rung) & set(current)), default=0)
        best, misses = trial, 0
        for rung in ladder[first:]:
            plan = trial.draft.plan.without(current).after(map(Move, rung))
            if plan in self._tried or len(self._tried) >= _MOST_BUILDS or misses >= _PATIENCE:
                continue
            new = self._build(plan)
            if self._excess(new) <= self._excess(best) and operators.isdisjoint(self._over(new, only_peak=True)):
                return new
            best, misses = (new, 0) if self._excess(new) < self._excess(best) else (best, misses + 1)
        return None if best is trial else best

    def _build(self, plan: Plan) -> Trial:
        self._tried.add(plan)
        return self._trials.build(plan, options=self._options)

    def _excess(self, trial: Trial) -> float:
        """An operator that has moved to the host is no way to fit."""
        is_sound = trial.report and host_work(trial).keys() <= host_work(self._base).keys()
        return self._budget.excess(trial.report) if is_sound else inf

    def _added(self, trial: Trial) -> list[Step]:
        return [step for step in trial.draft.plan if step not in self._base.draft.proofs]

    def _over(self, trial: Trial, only_peak: bool = False) -> set[str]:
        """In the base's anchors."""
        assert trial.report
        draft, added, found = trial.draft, self._added(trial), set[str]()
        for index in self._budget.over(trial.report, only_peak):
            if anchor := draft.anchor(trial.report.operators[index]):
                maker = draft.makers.get(anchor)
                found.update(maker.rewrite.operators if maker and maker in added else [anchor])
        return found


def _cycles(trial: Trial) -> int:
    return trial.report.estimate.cycles if trial.report and trial.report.estimate else 0
