"""A plan is the rewrites to make, in rounds. Any of them can be taken back, since each draft is made from its plan."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from opmap.formats.editing import Rewrite

Cause = tuple[str, str]  # a rule, and a kind of place where it matches


@dataclass(frozen=True)
class Step:
    """A rewrite in a plan. Steps are equal if they apply one rule to one operator that came about in one way."""

    rewrite: Rewrite
    parents: frozenset["Step"]  # the steps that made the operators which it rewrites
    round: int = field(compare=False)
    is_for_refusal: bool = field(compare=False)  # whether the compiler refused these very operators

    @property
    def ancestry(self) -> set["Step"]:
        """This step, its parents, theirs, and so on."""
        return {self}.union(*(parent.ancestry for parent in self.parents))

    @property
    def depth(self) -> int:
        return 1 + max((parent.depth for parent in self.parents), default=0)

    @property
    def is_circular(self) -> bool:
        """Whether it repeats what an ancestor did."""
        return any(self.cause == each.cause for parent in self.parents for each in parent.ancestry)

    @property
    def cause(self) -> Cause:
        """The same for copies, which are tried together and taken back together."""
        return self.rewrite.rule, self.rewrite.kind


class Move(NamedTuple):
    step: Step
    replaces: Step | None = None  # one that did not help


@dataclass(frozen=True)
class Plan:
    steps: tuple[Step, ...] = ()  # in the order of their rounds

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    @property
    def next_round(self) -> int:
        return self.steps[-1].round + 1 if self.steps else 0

    def split_last_round(self) -> tuple["Plan", tuple[Step, ...]]:
        start = next(at for at, step in enumerate(self.steps) if step.round == self.steps[-1].round)
        return Plan(self.steps[:start]), self.steps[start:]

    def without(self, steps: Collection[Step]) -> "Plan":
        """Take back some steps, and those that build on them."""
        dropped = set(steps)
        return Plan(tuple(step for step in self.steps if dropped.isdisjoint(step.ancestry)))

    def after(self, moves: Iterable[Move]) -> "Plan":
        added = {move.step: move.replaces for move in moves}
        whole = Plan(tuple(sorted(dict.fromkeys([*self.steps, *added]), key=lambda step: step.round)))
        return whole.without([step for step in added.values() if step])
