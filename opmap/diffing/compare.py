"""Two reports in, a Diff out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf

from opmap import compilers
from opmap.compilers.protocols import ListingReader
from opmap.diffing import builds
from opmap.diffing.changes import Judge
from opmap.diffing.correspondence import Correspondence
from opmap.diffing.costs import all_contributions, compare_costs
from opmap.diffing.counterparts import correspond, pair_operators
from opmap.diffing.kinship import are_related
from opmap.diffing.layers import LayerChanges
from opmap.diffing.memory import memory_growth
from opmap.diffing.model import Change, Cost, Diff, Figures, LayerChange, TargetChange
from opmap.diffing.speed import slowdowns
from opmap.errors import OpmapError
from opmap.graph import HOST
from opmap.inputs import open_input
from opmap.loading import load
from opmap.reports.model import Report
from opmap.reports.totals import totals
from opmap.wording import count, path_ends

_MOST_LAYERS = 36  # with the summary above them, one tall screen
_UNNAMED = {role: f"the {role} report" for role in ("old", "new")}
_LISTINGS = {each.listing_format: each for each in compilers.implementing(ListingReader)}
_LISTED_FORMATS = {name: each.formats[0] for name, each in _LISTINGS.items()}


class UnrelatedError(OpmapError):
    """Two reports are not of one model."""


def diff(
    old: object,
    new: object,
    *,
    prefer: Sequence[str] = (),
    max_slowdown: float | None = None,
    max_memory_growth: float | None = None,
    force: bool = False,
    by: str | None = None,
) -> Diff:
    """`opmap.diff` for one model."""
    for flag, most in (("--max-slowdown", max_slowdown), ("--max-memory-growth", max_memory_growth)):
        if most is not None and not 0 <= most < inf:
            raise OpmapError(f"{flag} {most:g}: expected a percentage of 0 or more")
    prefer = [name.strip() for name in (prefer.split(",") if isinstance(prefer, str) else prefer) if name.strip()]
    if by not in (None, "layer"):
        raise OpmapError(f"--by {by}: expected layer")
    opened = _open(old, "old"), _open(new, "new")
    found = _correspond(*opened, force)
    before, after, judge = found.old, found.new, Judge(found, prefer)
    changes = list(filter(None, map(judge.change, found.pairs)))
    targets, costs = _targets(before, after), compare_costs(found)
    by_layer = _ByLayer(found, changes, costs)
    breaches = dict(slowdowns(found, costs, max_slowdown)) if max_slowdown is not None else {}
    if max_memory_growth is not None:
        breaches.update(memory_growth(before, after, costs, max_memory_growth))
    if builds.mismatches(after) and (max_slowdown, max_memory_growth) != (None, None):
        breaches[builds.STALE] = ()  # its figures are those of another model
    regressions = judge.regressions(changes) | breaches
    known = {row.target for row in targets} | {HOST}
    return Diff(
        builds=(before.build, after.build),
        build_edits=builds.build_edits(before, after),
        costs=costs,
        targets=targets,
        regressions=list(regressions),
        notes=[
            *_caveats("OLD", before),
            *_caveats("NEW", after),
            *judge.notes(changes, costs),
            *(f"the preferred target {name} is in neither build" for name in prefer if name not in known),
        ],
        changes=changes,
        layers=by_layer(_MOST_LAYERS) if by else None,
        old=before,
        new=after,
        pairs=found.pairs,
        regressed=list(regressions.values()),
        breaches=list(breaches),
        files=_files(opened),
        by_layer=by_layer,
    )


def _open(given: object, role: str) -> tuple[Report, str]:
    if isinstance(given, Report):
        return given, _UNNAMED[role]
    opened = open_input(given, role)
    reader = compilers.sole([each for each in _LISTINGS.values() if each.is_listing(opened)], opened.name)
    return reader.read_listing(opened) if reader else load(opened), opened.name


def _caveats(role: str, report: Report) -> Iterator[str]:
    if listing := _LISTINGS.get(report.format):
        yield f"{role} is a {listing.listing_format} listing: {listing.listing_limits}"
    yield from (f"{role} has a mismatch: {message}" for message in builds.mismatches(report))


def _correspond(old: tuple[Report, str], new: tuple[Report, str], force: bool) -> Correspondence:
    (before, old_name), (after, new_name) = old, new
    if len({_LISTED_FORMATS.get(report.format, report.format) for report in (before, after)}) > 1:
        raise UnrelatedError(
            f"{old_name} and {new_name} are of unrelated models, or of one model in two formats "
            f"({before.format} and {after.format}), whose operators cannot be compared; `opmap compare` shows totals"
        )
    pairing, displaced = pair_operators(before, after)
    if not force and not are_related(pairing):
        raise UnrelatedError(
            f"{old_name} and {new_name} are of unrelated models: their {len(before.operators):,} and "
            f"{count(len(after.operators), 'operator')} have too little in common; --force compares them anyway"
        )
    return correspond(pairing, displaced)


def _files(opened: Sequence[tuple[Report, str]]) -> tuple[str | None, str | None]:
    """Short names for the reports that were read from files."""
    names = [name for _, name in opened]
    first, second = (None if end.startswith("<") or end in _UNNAMED.values() else end for end in path_ends(names))
    return first, second


@dataclass
class _ByLayer:
    """Works out the layers only when they are asked for. Unlike a closure, it leaves equal diffs equal."""

    found: Correspondence
    changes: list[Change]
    costs: list[Cost]

    def __call__(self, most: int) -> list[LayerChange]:
        is_timed = self.costs and self.costs[0].unit != "bytes"
        parts = all_contributions(self.found, self.costs[0]) if is_timed else []
        return LayerChanges(self.found, self.changes, parts).rows(most)


def _targets(before: Report, after: Report) -> list[TargetChange]:
    old, new = _figures(before), _figures(after)
    order = {total.target: total.status != "offloaded" for total in (*totals(after), *totals(before))}
    return [
        TargetChange(target, old.get(target, Figures()), new.get(target, Figures()))
        for target in sorted(order, key=order.__getitem__)
    ]


def _figures(report: Report) -> dict[str, Figures]:
    found, hidden = {}, builds.with_unknown_regions(report)
    for total in totals(report):
        regions, crossing = (None, None) if total.target in hidden else (total.regions, total.boundary_bytes)
        found[total.target] = Figures(total.operators, None if total.unknown_macs else total.macs, regions, crossing)
    return found
