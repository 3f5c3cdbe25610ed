"""Two reports in, a Diff out."""

from collections.abc import Iterator, Sequence
from math import inf

import msgspec

from opmap import compilers
from opmap.compilers.protocols import ListingReader
from opmap.diffing import builds
from opmap.diffing.align import align
from opmap.diffing.changes import Judge
from opmap.diffing.costs import compare_costs
from opmap.diffing.kinship import are_related
from opmap.diffing.memory import memory_growth
from opmap.diffing.model import Diff, Edit, Figures, Pair, TargetChange
from opmap.diffing.moves import reordered
from opmap.diffing.outline import Outline
from opmap.diffing.pairing import Pairing
from opmap.diffing.settings import edits
from opmap.diffing.speed import slowdowns
from opmap.errors import OpmapError
from opmap.graph import HOST
from opmap.graph.analyses import ValueNumbers
from opmap.inputs import open_input
from opmap.loading import load
from opmap.reports.model import Report
from opmap.reports.totals import totals
from opmap.wording import count, ranges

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
) -> Diff:
    """`opmap.diff` for one model."""
    for flag, most in (("--max-slowdown", max_slowdown), ("--max-memory-growth", max_memory_growth)):
        if most is not None and not 0 <= most < inf:
            raise OpmapError(f"{flag} {most:g}: expected a percentage of 0 or more")
    prefer = [name.strip() for name in (prefer.split(",") if isinstance(prefer, str) else prefer) if name.strip()]
    pairing, displaced = _pair(_open(old, "old"), _open(new, "new"), force)
    before, after = pairing.old.report, pairing.new.report
    judge, edited, pairs = Judge(before, after, prefer), _edits(pairing, displaced), list(_pairs(pairing))
    moved = {pairing.old.indices[node] for node in displaced}
    changes = [change for pair in pairs if (change := judge.change(*pair, edited.get(pair, ()), pair[0] in moved))]
    targets, costs = _targets(before, after), compare_costs(before, after, pairs)
    breaches = dict(slowdowns(before, after, pairs, costs, max_slowdown)) if max_slowdown is not None else {}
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
        old=before,
        new=after,
        pairs=pairs,
        regressed=list(regressions.values()),
        breaches=list(breaches),
    )


def _open(given: object, role: str) -> tuple[Report, str]:
    if isinstance(given, Report):
        return given, f"the {role} report"
    opened = open_input(given, role)
    reader = compilers.sole([each for each in _LISTINGS.values() if each.is_listing(opened)], opened.name)
    return reader.read_listing(opened) if reader else load(opened), opened.name


def _caveats(role: str, report: Report) -> Iterator[str]:
    if listing := _LISTINGS.get(report.format):
        yield f"{role} is a {listing.listing_format} listing: {listing.listing_limits}"
    yield from (f"{role} has a mismatch: {message}" for message in builds.mismatches(report))


def _pair(old: tuple[Report, str], new: tuple[Report, str], force: bool) -> tuple[Pairing, set[int]]:
    """The pairs, and the old nodes that were reordered."""
    (before, old_name), (after, new_name) = old, new
    if len({_LISTED_FORMATS.get(report.format, report.format) for report in (before, after)}) > 1:
        raise UnrelatedError(
            f"{old_name} and {new_name} are of unrelated models, or of one model in two formats "
            f"({before.format} and {after.format}), whose operators cannot be compared; `opmap compare` shows totals"
        )
    numbers = ValueNumbers()
    # Ties are broken the same way whichever report is the old one, so that swapping them mirrors the result.
    is_swapped = _fingerprint(before) > _fingerprint(after)
    pairing = align(*[Outline(report, numbers) for report in ((after, before) if is_swapped else (before, after))])
    displaced = reordered(pairing)
    if is_swapped:
        pairing, displaced = pairing.mirrored(), {pairing.forward[node] for node in displaced}
    if not force and not are_related(pairing):
        raise UnrelatedError(
            f"{old_name} and {new_name} are of unrelated models: their {len(before.operators):,} and "
            f"{count(len(after.operators), 'operator')} have too little in common; --force compares them anyway"
        )
    return pairing, displaced


def _fingerprint(report: Report) -> tuple[int, bytes]:
    return len(report.operators), msgspec.json.encode((report.operators, report.tensors, report.outputs))


def _edits(pairing: Pairing, displaced: set[int]) -> dict[Pair, tuple[Edit, ...]]:
    old, new = pairing.old, pairing.new
    # A listing leaves out control flow, so its edges cannot be held against a report's.
    rewired = pairing.rewired() if old.report.format == new.report.format else set()
    if displaced:  # a block's move explains why the operators after its old and its new place read others
        after_new_place = {pairing.backward[user] for node in displaced for user in new.users[pairing.forward[node]]}
        rewired -= after_new_place.union(*[old.users[node] for node in displaced]) - displaced
    found: dict[Pair, tuple[Edit, ...]] = {}
    for node, other in pairing.pairs():
        if old.labels[node] != new.labels[other] or node in rewired:
            wiring = (Edit("inputs", _inputs(old, node), _inputs(new, other)),) if node in rewired else ()
            found[old.indices[node], new.indices[other]] = edits(old.settings[node], new.settings[other]) + wiring
    return found


def _inputs(outline: Outline, node: int) -> str:
    return ranges([outline.operators[operand].id or "the model's input" for operand in outline.operands[node]], 8)


def _pairs(pairing: Pairing) -> Iterator[Pair]:
    """In the new report's order; a deleted operator follows the one that it followed."""
    old, new = pairing.old, pairing.new
    partners = {-1: -1} | {new.indices[other]: old.indices[node] for node, other in pairing.pairs()}
    kept, size = set(partners.values()), len(old.report.operators)
    for second in range(-1, len(new.report.operators)):
        first = partners.get(second)
        if second >= 0:
            yield first, second
        while first is not None and (first := first + 1) < size and first not in kept:
            yield first, None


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
