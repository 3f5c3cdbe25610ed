"""The words and figures of a diff, for every format that shows them."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple, get_args

from msgspec.structs import astuple, replace

from opmap.diffing.builds import other_clock, spell_clock
from opmap.diffing.contributions import CONVERSIONS
from opmap.diffing.costs import CYCLES, TIME, basis, spell, spell_change
from opmap.diffing.layers import shared_layer
from opmap.diffing.model import MISSING, Change, ChangeKind, Contribution, Cost, Diff, Edit, FolderDiff, Side, Unit
from opmap.graph.analyses import grouped
from opmap.render import summary
from opmap.render.costs import build_title
from opmap.reports.labels import short_name
from opmap.reports.model import Reason, Report
from opmap.reports.naming import has_functions, in_function
from opmap.wording import count, quantity, ranges, shorten, size

_QUANTISING = "quantised", "dequantised"
_MOST_RUNS = 4
_MOST_CONTRIBUTIONS = 5  # each way


class Block(NamedTuple):
    """Operators that changed in one way: those of a composite, or neighbours outside any."""

    kind: str
    ids: str  # `%14-%17 -> %21-%24`
    target: str  # `ethos-u -> cmsis-nn`
    composite: str
    layer: str
    changes: list[Change]
    is_uniform: bool = False  # all changed alike, wherever they are, so that the first stands for all

    @property
    def regression(self) -> bool:
        return any(change.regression for change in self.changes)


def headline(diff: Diff) -> str:
    """`25 -> 32 operators: 7 added, 4 moved`."""
    listed = counts(Counter(filter(None, (change.counted_as for change in diff.changes))))
    old, new = len(diff.old.operators), len(diff.new.operators)
    costs = [_leading(cost) for cost in diff.costs if cost.changed]
    other = _other_change(diff)
    nothing = f"none changed, but {other} did" if other else "none changed" if costs else "no changes"
    return "; ".join(
        [f"{'' if old == new else f'{old:,} -> '}{count(new, 'operator')}: {listed or nothing}", *costs[:1]]
    )


def counts(kinds: Mapping[str, int]) -> str:
    """`4 moved, 12 quantised, 47 conversions added`."""
    found = [f"{kinds[kind]:,} {kind}" for kind in get_args(ChangeKind) if kind in kinds]
    ways = [way for way in ("added", "deleted") if f"conversion {way}" in kinds]
    return ", ".join(found + [f"{count(kinds[f'conversion {way}'], 'conversion')} {way}" for way in ways])


def _leading(cost: Cost) -> str:
    return ", ".join(filter(None, (f"{cost.name} {spell_change(cost.old, cost.new, cost.unit)}", cost.caveat)))


def _other_change(diff: Diff) -> str | None:
    figures = [pair for row in diff.targets for pair in zip(astuple(row.old), astuple(row.new), strict=True)]
    if diff.changes or diff.regions_changed:
        return "their regions"
    if any(old != new and None not in (old, new) for old, new in figures):
        # Another target or option can move the boundaries of one model's regions.
        is_rebuilt = diff.build_edits and diff.old.tensors == diff.new.tensors
        return "their regions" if is_rebuilt else "their sizes"
    return "the build" if diff.build_edits and not any(cost.changed for cost in diff.costs) else None


def is_unchanged(diff: Diff) -> bool:
    return not (diff.regressions or _other_change(diff) or any(cost.changed for cost in diff.costs))


def folder_headline(found: FolderDiff) -> str:
    """`3 -> 4 models: 1 added, 2 changed, 1 with regressions`."""
    diffs = found.models.values()
    kinds = {
        "added": len(found.added),
        "deleted": len(found.deleted),
        "renamed": len(found.renamed),
        "changed": sum(not is_unchanged(diff) for diff in diffs),
        "with regressions": sum(bool(diff.regressions) for diff in diffs) + len(found.faults),
    }
    listed = ", ".join(f"{number:,} {kind}" for kind, number in kinds.items() if number)
    old, new = len(diffs) + len(found.deleted), len(diffs) + len(found.added)
    return f"{'' if old == new else f'{old:,} -> '}{count(new, 'model')}: {listed or 'no changes'}"


def models(found: FolderDiff) -> list[tuple[str, str, str]]:
    """A row a model, those with regressions first: its name, a verdict and a headline."""
    rows = []
    for name, diff in found.models.items():
        verdict = "regression" if diff.regressions else "unchanged" if is_unchanged(diff) else "changed"
        rows.append((name, verdict, (f"was {found.renamed[name]}; " if name in found.renamed else "") + headline(diff)))
    for name, report in found.added.items():
        faults = found.faults.get(name)
        rows.append((name, "regression", "; ".join(faults)) if faults else (name, "added", summary.headline(report)))
    rows += [(name, "deleted", MISSING) for name in found.deleted]
    return sorted(rows, key=lambda row: ("regression", "deleted", "added", "changed", "unchanged").index(row[1]))


def builds(diff: Diff, with_files: bool = False) -> list[tuple[str, str]]:
    """Labelled lines that name each build, and say what differs between them. Options appear only if they differ.

    `with_files` is for what is read away from the command: it adds the files' names where the builds' say too little.
    """
    titles = [build_title(replace(r, build=r.build and replace(r.build, options={}))) for r in (diff.old, diff.new)]
    if with_files and (titles[0] == titles[1] or not all(build and build.model for build in diff.builds)):
        titles = [": ".join(filter(None, each)) for each in zip(diff.files, titles, strict=True)]
    lines = [(role, title or "not recorded") for role, title in zip(("old", "new"), titles, strict=True) if any(titles)]
    return lines + [("differs", describe(edit)) for edit in diff.build_edits]


def cost_title(diff: Diff, cost: Cost) -> str:
    """Its name, and what kind of figure it is."""
    runs = arrow(*(f"{report.runs:,}" if report.runs else None for report in (diff.old, diff.new)))
    behind = f", {runs} {'run' if runs == '1' else 'runs'}" if runs and cost.name == TIME else ""
    if cost.name == CYCLES and other_clock(diff.old, diff.new):
        behind = f", at {spell_clock(diff.old)} -> {spell_clock(diff.new)}"
    return f"{cost.name} ({basis(cost.name)}{behind})"


def contributions(diff: Diff, cost: Cost) -> list[tuple[str, str, str]]:
    """Rows of growth, both figures and name: the largest increases and decreases, then what one build did not count.

    If the model got faster, the decreases come first.
    """
    rows, is_faster = [], cost.unit != "bytes" and (cost.new or 0) < (cost.old or 0)
    kinds = grouped(cost.operators, lambda part: (part.old is None, part.new is None, (part.growth < 0) != is_faster))
    for _, parts in sorted(kinds.items()):
        shown, rest = parts[:_MOST_CONTRIBUTIONS], parts[_MOST_CONTRIBUTIONS:]
        if len(rest) > 1:
            old, new = _total([part.old for part in rest]), _total([part.new for part in rest])
            rest = [Contribution(f"{len(rest):,} more", old, new, (), ())]
        for part in shown + rest:
            layer = shorten(layer_of(diff, part, cost), 56)
            name = part.name + (f"  # {layer}" if layer else "")
            rows.append((growth(part, cost.unit), figures(part, cost.unit), name))
    return rows


def _total(values: list[float | None]) -> float | None:
    return None if None in values else sum(filter(None, values))


def growth(part: Contribution, unit: Unit) -> str:
    """`+61.3k`. Nothing if a build did not count it."""
    return "-+"[part.growth > 0] + spell(abs(part.growth), unit) if part.is_compared and part.growth else ""


def figures(part: Contribution, unit: Unit) -> str:
    return f"{spell(part.old, unit)} -> {spell(part.new, unit)}"


def layer_of(diff: Diff, part: Contribution, cost: Cost) -> str:
    """That of a kernel. A part of a pool is named after its tensor instead."""
    if cost.unit == "bytes" or part.name == CONVERSIONS:
        return ""
    sides = [diff.new.operators[at] for at in part.after], [diff.old.operators[at] for at in part.before]
    deeper = max(map(shared_layer, sides), key=len)  # a quantiser's or optimiser's node may have lost its own
    return "/".join(deeper)


def table(diff: Diff) -> list[list[str]]:
    """A heading, then a row a target."""
    rows = [["Target", "Operators", "MACs", "Regions", "Boundary"]]
    for row in diff.targets:
        old, new = row.old, row.new
        regions = _figure(old.regions, new.regions, _whole)
        crossing = _figure(old.boundary_bytes, new.boundary_bytes, size)
        costs = [_figure(old.operators, new.operators, _whole), _figure(old.macs, new.macs, quantity)]
        rows.append([row.target, *costs, *(("", "") if regions == "0" else (regions, crossing))])
    return rows


def _whole(number: int | None) -> str:
    return "unknown" if number is None else f"{number:,}"


def _figure(old: int | None, new: int | None, words: Callable[[int | None], str]) -> str:
    if old != new and words(old) == words(new):
        words = _whole
    return arrow(words(old), words(new))


def arrow(old: str | None, new: str | None) -> str:
    """Both, if both are given and differ."""
    return f"{old} -> {new}" if old and new and old != new else new or old or ""


def reason_of(change: Change) -> Reason | None:
    """Why an operator is where it is, unless only its kernel or its position changed."""
    return None if change.kind in ("regrouped", "reordered") else change.reason


def operation(change: Change) -> str:
    """`MatMul -> MatMulInteger`, or only its type if that is the same."""
    return arrow(change.old_op, change.op)


def describe(edit: Edit) -> str:
    return f"{edit.attribute}: {edit.old or 'default'} -> {edit.new or 'default'}"


def blocks(diff: Diff) -> list[Block]:
    """Those that quantisation alone changed come last, a block for each way."""
    position = {pair: place for place, pair in enumerate(diff.pairs)}
    found: dict[object, list[Change]] = {}
    uniform: dict[object, list[Change]] = {}
    parts = grouped((each for each in diff.changes if each.part_of and not each.regression), lambda each: each.part_of)
    is_requantised = any(change.kind in _QUANTISING for change in diff.changes)
    run = previous = -2
    for change in diff.changes:
        before, after, place = change.before, change.after, position[change.pair]
        run, previous = run if place == previous + 1 else place, place
        if change.counted_as is None:
            continue
        own = [change, *parts.get(change.pair, ())]
        follows = is_requantised and _is_side_effect(change)
        if not change.regression and (change.conversion or change.kind in _QUANTISING or follows):
            for each in own:
                side = each.after or each.before
                kernels = [one.composite for one in (each.before, each.after) if one and each.kind == "regrouped"]
                alike = each.kind, each.counted_as, operation(each), each.edits, each.reason
                uniform.setdefault((*alike, *kernels, side and (side.function, side.target)), []).append(each)
            continue
        groups: object = _group(diff.old, before), _group(diff.new, after)
        where = [(side.function, side.target, side.composite) if side else None for side in (before, after)]
        if change.kind == "reordered":  # a block moves as a whole, wherever its parts run
            groups, where = (None, None), []
        if own[1:] or change.kind == "rewritten":
            groups = "rewritten", place
        found.setdefault((change.kind, *where, run if groups == (None, None) else groups), []).extend(own)
    qualified = has_functions(diff.old) or has_functions(diff.new)
    summaries = [_uniform_block(changes, qualified) for changes in uniform.values()]
    summaries.sort(key=lambda block: (block.changes[0].conversion, block.kind not in _QUANTISING, block.kind))
    return [_block(changes, qualified) for changes in found.values()] + summaries


def _is_side_effect(change: Change) -> bool:
    """Whether an operator only has another kernel, or came or went without ever running."""
    sides = [side for side in (change.before, change.after) if side]
    return change.kind == "regrouped" or (len(sides) == 1 and sides[0].target == "removed")


def _uniform_block(changes: list[Change], qualified: bool) -> Block:
    first = changes[0]
    kind = first.counted_as or f"part {first.kind}"
    block = _block(changes, qualified)
    return block._replace(kind=kind, composite=block.composite * (first.kind == "regrouped"), is_uniform=True)


def _group(report: Report, side: Side | None) -> int | None:
    placement = report.placement_of(report.operators[side.index]) if side else None
    return placement.group if placement else None


def _block(changes: list[Change], qualified: bool) -> Block:
    first = changes[0]
    sides = [side for side in (first.before, first.after) if side]
    old, new = (ranges(filter(None, ids), _MOST_RUNS) for ids in zip(*[(c.old, c.new) for c in changes], strict=True))
    ids = arrow(old, new) + in_function(sides[-1].function) * qualified
    composites = [side.composite or "no composite" for side in sides] if any(s.composite for s in sides) else [""]
    names = {side.name for change in changes if (side := change.after or change.before) and change.counted_as}
    layer = names.pop() if len(names) == 1 else None
    target = arrow(sides[0].target, sides[-1].target)
    if first.kind == "reordered":
        target, composites = "", [""]
    return Block(first.kind, ids, target, arrow(composites[0], composites[-1]), short_name(layer or ""), changes)
