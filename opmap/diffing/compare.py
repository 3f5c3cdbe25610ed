"""Two reports in, a Diff out."""

from collections.abc import Iterator, Sequence

import msgspec

from opmap.api import load
from opmap.diffing import listing
from opmap.diffing.align import align
from opmap.diffing.changes import Judge
from opmap.diffing.kinship import are_related
from opmap.diffing.model import Diff, Edit, Figures, Pair, TargetChange
from opmap.diffing.outline import Outline
from opmap.diffing.pairing import Pairing
from opmap.diffing.settings import edits
from opmap.errors import OpmapError
from opmap.graph.analyses import ValueNumbers
from opmap.inputs import open_input
from opmap.reports.model import Report
from opmap.reports.totals import totals
from opmap.wording import count, ranges


def diff(old: object, new: object, *, prefer: Sequence[str] = ()) -> Diff:
    """Compare two builds of one model, which may have been edited in between.

    Each is a Report, or the path or text of a saved report or of a `tvmc --dump-offloads` listing. `prefer` ranks
    targets, best first: a move to a better one is no regression. Raises OpmapError if the models are unrelated.
    """
    (before, old_name), (after, new_name) = _open(old, "old"), _open(new, "new")
    prefer = [name.strip() for name in (prefer.split(",") if isinstance(prefer, str) else prefer) if name.strip()]
    formats = {report.format.replace(listing.FORMAT, "relay") for report in (before, after)}
    if len(formats) > 1:
        raise OpmapError(
            f"{old_name} and {new_name} are of unrelated models, or of one model in two formats "
            f"({before.format} and {after.format}), whose operators cannot be compared"
        )
    pairing = _pair(before, after)
    if not are_related(pairing):
        raise OpmapError(
            f"{old_name} and {new_name} are of unrelated models: "
            f"their {len(before.operators):,} and {count(len(after.operators), 'operator')} have too little in common"
        )
    judge, edited, pairs = Judge(before, after, prefer), _edits(pairing), list(_pairs(pairing))
    changes = [change for pair in pairs if (change := judge.change(*pair, edited.get(pair, ())))]
    targets = _targets(before, after)
    notes = [
        f"{name} is a tvmc listing: it has no shapes, regions or reasons, and misplaces operators that share a span"
        for name, report in (("OLD", before), ("NEW", after))
        if report.format == listing.FORMAT
    ]
    known = {row.target for row in targets} | {"host"}
    notes += [f"the preferred target {name} is in neither build" for name in prefer if name not in known]
    regressions = judge.regressions(changes, targets)
    return Diff(
        targets=targets, regressions=regressions, notes=notes, changes=changes, old=before, new=after, pairs=pairs
    )


def _open(given: object, role: str) -> tuple[Report, str]:
    if isinstance(given, Report):
        return given, f"the {role} report"
    opened = open_input(given, role)
    return listing.read_listing(opened) if listing.is_listing(opened) else load(opened), opened.name


def _pair(before: Report, after: Report) -> Pairing:
    """Ties are broken the same way whichever report is the old one, so that swapping them mirrors the result."""
    numbers = ValueNumbers()
    old, new = Outline(before, numbers), Outline(after, numbers)
    if _fingerprint(before) <= _fingerprint(after):
        return align(old, new)
    pairing = Pairing(old, new)
    mirrored = align(new, old)
    pairing.forward, pairing.backward = mirrored.backward, mirrored.forward
    return pairing


def _fingerprint(report: Report) -> tuple[int, bytes]:
    return len(report.operators), msgspec.msgpack.encode((report.operators, report.tensors, report.outputs))


def _edits(pairing: Pairing) -> dict[Pair, tuple[Edit, ...]]:
    old, new = pairing.old, pairing.new
    # A listing leaves out control flow, so its edges cannot be held against a report's.
    rewired = pairing.rewired() if old.report.format == new.report.format else set()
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
    found = {}
    for total in totals(report):
        hidden = report.format == listing.FORMAT and total.status == "offloaded"
        regions, crossing = (None, None) if hidden else (total.regions, total.boundary_bytes)
        found[total.target] = Figures(total.operators, None if total.unknown_macs else total.macs, regions, crossing)
    return found
