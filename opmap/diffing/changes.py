"""From paired operators to the changes that they show, and which of those are for the worse."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from opmap.diffing import builds, same_build
from opmap.diffing.contributions import is_all_on_host
from opmap.diffing.correspondence import Correspondence
from opmap.diffing.costs import CYCLES, crossings
from opmap.diffing.model import Change, ChangeKind, Cost, Edit, Form, Pair, Side
from opmap.diffing.optimised import FUNCTIONS
from opmap.diffing.quantisation import float_form
from opmap.graph import HOST, Placement
from opmap.reports.model import Operator, Report
from opmap.reports.naming import has_functions, name_operators
from opmap.wording import count

_KERNEL_NUMBER = re.compile(r"_?\d+(?=_|$)")
_MOST_RUNS = 6


class Judge:
    """Compares operators of two reports. `prefer` ranks targets, best first. One build cannot regress."""

    def __init__(self, found: Correspondence, prefer: Sequence[str]) -> None:
        self._found, self._old, self._new = found, found.old, found.new
        self._is_same_build = same_build.is_same_build(found.old, found.new)
        self._ranks = {target: -rank for rank, target in enumerate(reversed(prefer), 1)}
        self._unlisted = builds.unlisted_functions(found.old, found.new)
        self._with_new_parts = {owner for (first, _), owner in found.owners.items() if first is None}
        self._with_old_parts = {owner for (_, second), owner in found.owners.items() if second is None}

    def change(self, pair: Pair) -> Change | None:
        found = self._found
        (before, after), edits = found.operators(pair), found.edits.get(pair, ())
        kind: ChangeKind | None = "added" if before is None else "deleted"
        if before and after:
            kind = _kind(before, after, edits, found.forms.get(pair), pair[0] in found.reordered)
        operator = after or before
        if kind is None or operator is None:
            return None
        return Change(
            kind,
            before.id if before else None,
            after.id if after else None,
            operator.op,
            _side(self._old, pair[0]),
            _side(self._new, pair[1]),
            edits,
            after.reason if after else None,
            after is not None and self._is_regression(pair, kind, after),
            before.op if before and before.op != operator.op else None,
            found.owners.get(pair),
            pair in found.conversions,
        )

    def _is_regression(self, pair: Pair, kind: ChangeKind, after: Operator) -> bool:
        found = self._found
        before, _ = found.operators(found.owners.get(pair, pair))
        if pair in found.conversions:
            is_excused = HOST in _places(self._new, after) and self._needs_converting(pair)
            return self._is_worse(None, after) and not is_excused
        if pair in found.owners:  # a part may run where the whole did, unless it brings the first MACs
            brings_macs = before is not None and before.macs == 0 and after.macs != 0
            return self._is_worse(None, after) and (brings_macs or self._is_worse(before, after))
        if kind == "rewritten" and not self._is_same_work(pair, before, after):
            return self._is_worse(None, after)
        if before and (before.status, after.status) == ("removed", "host"):
            if self._no_longer_run[work := _work(self._new, after)] > 0:
                self._no_longer_run[work] -= 1
                return False
            if self._is_requantised_on_host:
                return False
        return kind in ("added", "moved") and self._is_worse(before, after)

    def _is_same_work(self, pair: Pair, before: Operator | None, after: Operator) -> bool:
        """Whether more than a name shows that a rewritten operator does what the old one did."""
        if pair in self._with_new_parts or (after.op in FUNCTIONS and pair in self._with_old_parts):
            return True
        return before is not None and {before.op, after.op} == {"Gemm", "MatMul"} and before.macs == after.macs

    @cached_property
    def _no_longer_run(self) -> Counter[object]:
        """Of two equal operators, a compiler keeps either one. The other's turn to run is then no new work."""
        sides = map(self._found.operators, self._found.pairs)
        return Counter(
            _work(self._old, old)
            for old, new in sides
            if old and new and (old.status, new.status) == ("host", "removed")
        )

    @cached_property
    def _is_requantised_on_host(self) -> bool:
        """Whether the quantisation changed in a model that is not offloaded at all, so that only its time can tell."""
        return self._found.is_requantised and is_all_on_host(self._old) and is_all_on_host(self._new)

    def _needs_converting(self, pair: Pair) -> bool:
        """Whether a new conversion is the price of quantising an operator, or lies among ones that the host had."""
        found, near = self._found, self._found.conversions[pair]
        if found.was_float or self._is_requantised_on_host or not found.from_float.isdisjoint(near):
            return True
        if any(found.forms.get(each) == "dequantised" for each in near):
            return False
        return all(before and before.status in ("host", "removed") for before, _ in map(found.operators, near))

    def _is_worse(self, before: Operator | None, after: Operator) -> bool:
        if self._is_same_build or after.function in self._unlisted:
            return False
        if after.status == "unknown":
            return True
        if after.status == "removed" or (before and before.status == "unknown"):
            return False
        was, now = _places(self._old, before) if before else set(), _places(self._new, after)
        arrived = now - was or now
        if not (left := was - now - {HOST}):
            return HOST in now - was
        return max(self._ranks.get(place, 0) for place in arrived) >= min(self._ranks.get(place, 0) for place in left)

    def regressions(self, changes: list[Change]) -> dict[str, tuple[int, ...]]:
        """A sentence for each way in which the new build is worse, with its operators."""
        if self._is_same_build:
            return {}
        ways: dict[str, list[int]] = {}
        for change in changes:
            if change.regression and change.after:
                ways.setdefault(_way(change, change.after), []).append(change.after.index)
        found: dict[str, tuple[int, ...]] = {}
        if len(builds.mismatches(self._new)) > len(builds.mismatches(self._old)):
            found[builds.STALE] = ()
        qualified = has_functions(self._new)
        for way, indices in ways.items():
            named = name_operators([self._new.operators[at] for at in indices], _MOST_RUNS, qualified)
            found[f"{count(len(indices), 'operator')} {way}: {named}"] = tuple(indices)
        old, new = _regions(self._old, set()), _regions(self._new, self._unlisted)
        old += self._uncounted_regions(changes) if self._old.build is None and new.total() > old.total() else Counter()
        if new.total() > old.total():  # regions that a target gains at another's cost, or on first use, split nothing
            for target in new:
                if 0 < old[target] < new[target]:
                    found[f"{target} went from {count(old[target], 'region')} to {new[target]:,}"] = ()
        return found

    def _uncounted_regions(self, changes: list[Change]) -> Counter[str]:
        """By target, the most regions that OLD can have missed, if a release made it from a record and not a graph.

        It left out a region whose operators were all unknown, and gave no region to a node that was offloaded alone.
        """
        learnt = Counter(
            placement.region
            for change in changes
            if change.before and change.after and self._old.operators[change.before.index].status == "unknown"
            for placement in self._new.operators[change.after.index].placements
        )
        missed = Counter(region.target for region in self._new.regions if 0 < region.operators == learnt[region.name])
        missed.subtract(region.target for region in self._old.regions if not region.operators)
        for operator in self._old.operators:
            if operator.status == "offloaded" and (operator.counterparts or operator.evidence == "tracked"):
                missed.update(each.target for each in operator.placements if not each.region)
        return Counter({region.target: max(missed[region.target], 0) for region in self._old.regions})

    def notes(self, changes: list[Change], costs: list[Cost]) -> Iterator[str]:
        if self._is_same_build and changes:
            yield same_build.NOTE
        if self._unlisted:
            yield "OLD does not list the operators inside control flow and functions; save it again to gate them"
        if any(cost.name == CYCLES and cost.changed for cost in costs):
            if crossed := crossings(self._found):
                yield f"cycles leave out the host, and {count(crossed, 'operator')} came to it or left it"
            if builds.has_unknown_clocks(self._old, self._new):
                yield "the targets differ and a report lacks its clock, so fewer cycles may not be less time"


def _work(report: Report, operator: Operator) -> object:
    return float_form(operator.op), *[report.tensors[at].shape for at in operator.outputs]


def _regions(report: Report, unlisted: set[str]) -> Counter[str]:
    """How many each target has, without those of some functions."""
    skipped = {each.region for op in report.operators if op.function in unlisted for each in op.placements}
    if skipped:
        skipped -= {each.region for op in report.operators if op.function not in unlisted for each in op.placements}
    return Counter(region.target for region in report.regions if region.name not in skipped)


def _kind(
    before: Operator, after: Operator, edits: tuple[Edit, ...], form: Form | None, reordered: bool
) -> ChangeKind | None:
    ours, theirs = before.placements, after.placements
    if ours != theirs and _targets(ours) != _targets(theirs):
        return "moved"
    if not ours and before.status != after.status:  # between `removed` and `unknown`
        return "moved"
    if form or reordered:
        return form or "reordered"
    if ours != theirs and _is_regrouped(ours, theirs):
        return "regrouped"
    return "edited" if edits else None


def _targets(placements: Sequence[Placement]) -> set[str]:
    return {placement.target for placement in placements}


def _is_regrouped(ours: Sequence[Placement], theirs: Sequence[Placement]) -> bool:
    """Whether an operator's composite changed. It is unknown if only the operator's target is known."""
    for one, other in ((ours, theirs), (theirs, ours)):
        if any(Placement(each.target, None, None, None) in one for each in other if each.region):
            return False
    return set(map(_composite, ours)) != set(map(_composite, theirs))


def _composite(placement: Placement) -> str | None:
    """A fused kernel's name is numbered, as in `fused_conv2d1_add3`. A back end's pattern has a dot, and is not."""
    name = placement.composite
    return _KERNEL_NUMBER.sub("", name) if name and "." not in name else name


def _places(report: Report, operator: Operator) -> set[str]:
    return {HOST if report.is_host(placement) else placement.target for placement in operator.placements}


def _side(report: Report, index: int | None) -> Side | None:
    if index is None:
        return None
    operator = report.operators[index]
    composites = dict.fromkeys(placement.composite for placement in operator.placements)
    composite = " and ".join(name or "no composite" for name in composites) if any(composites) else None
    return Side(index, operator.function, operator.name, report.target_of(operator), composite)


def _way(change: Change, after: Side) -> str:
    before = change.before
    if before is None or change.kind == "rewritten":
        return "added whose target is unknown" if after.target == "unknown" else f"added on {after.target}"
    if after.target == "unknown":
        return "became unknown"
    if before.target == after.target:
        return f"now only in part on {after.target}"
    return f"moved from {before.target} to {after.target}"
