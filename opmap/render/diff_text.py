"""A diff as plain text."""

from collections.abc import Iterator, Sequence

from opmap.diffing.costs import spell_change
from opmap.diffing.model import Diff, FolderDiff
from opmap.render import diff_layers, diff_summary, summary
from opmap.render.diff_summary import Block, arrow, describe, operation, reason_of
from opmap.render.listing import explain
from opmap.wording import cite, printable, printable_lines


def render_diff(diff: Diff) -> str:
    lines = [diff_summary.headline(diff), *(f"{label}: {text}" for label, text in diff_summary.builds(diff)), ""]
    lines += [*columns(diff_summary.table(diff)), summary.ESTIMATES, *[""] * bool(diff.costs)]
    for cost in diff.costs:
        change = spell_change(cost.old, cost.new, cost.unit) + (f"; {cost.peak}" if cost.peak else "")
        lines.append(f"{diff_summary.cost_title(diff, cost)}: {change}")
        if diff.layers is None or cost.unit == "bytes":
            lines += [f"  {line}" for line in columns(diff_summary.contributions(diff, cost))]
    lines += [f"note: {note}" for note in diff.notes]
    if diff.regressions:
        lines += ["", *(f"regression: {regression}" for regression in diff.regressions)]
    if diff.layers is not None:
        return printable_lines([*lines, "", *(columns(diff_layers.table(diff)) or [diff_layers.NO_LAYERS])])
    blocks = diff_summary.blocks(diff)
    for block in blocks:
        lines += [] if block.is_uniform else ["", *_lines(block)]
    if uniform := [_summary(block) for block in blocks if block.is_uniform]:
        lines += ["", *columns(uniform)]
    return printable_lines(lines)


def render_folders(found: FolderDiff) -> str:
    parts = [printable_lines([diff_summary.folder_headline(found), "", *columns(diff_summary.models(found))])]
    for name, diff in found.models.items():
        if diff.notes or not diff_summary.is_unchanged(diff):
            parts.append(f"== {printable(name)} ==\n{render_diff(diff)}")
    return "\n".join(parts)


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _summary(block: Block) -> list[str]:
    first = block.changes[0]
    reason = reason_of(first)
    said = filter(None, [block.composite, *map(describe, first.edits), explain(reason) if reason else ""])
    return [block.kind, f"{len(block.changes):,} {operation(first)}", block.target, "; ".join(said)]


def _lines(block: Block) -> Iterator[str]:
    composite = f"[{block.composite}]" if block.composite else ""
    yield "  ".join(
        filter(None, (f"{block.kind} {block.ids}", block.target, composite, block.layer and f"# {block.layer}"))
    )
    ids = [arrow(*(name and cite(name) for name in (change.old, change.new))) for change in block.changes]
    width = max(map(len, ids))
    shared = block.changes[0].edits if block.changes[1:] and len({each.edits for each in block.changes}) == 1 else ()
    yield from (f"  all: {describe(edit)}" for edit in shared)
    for name, change in zip(ids, block.changes, strict=True):
        reason = reason_of(change)
        part = f" ({change.kind})" if change.counted_as is None else ""
        yield f"  {name:<{width}}  {operation(change)}{part}" + (f"  # {explain(reason)}" if reason else "")
        for edit in () if shared else change.edits:
            yield f"  {'':<{width}}    {describe(edit)}"
