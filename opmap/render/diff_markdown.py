"""A diff as Markdown that fits in a pull-request comment."""

from collections.abc import Iterator
from itertools import accumulate, takewhile

from opmap.diffing.costs import spell_change
from opmap.diffing.model import Diff, FolderDiff
from opmap.render import diff_layers, diff_summary
from opmap.render.diff_summary import Block, describe, operation, reason_of
from opmap.render.listing import explain
from opmap.render.markdown import LONGEST, code, escape, fitted, length_of, table
from opmap.render.summary import ESTIMATES
from opmap.wording import cite, count

# In characters: for a headline, for a remark or a table's heading, and the least that is worth giving to a model.
_HEADLINE_ROOM, _REMARK_ROOM, _LEAST_ROOM = 300, 150, 2000
_ELSEWHERE = "the text and JSON formats list all."
_MOST_OPEN_ROWS = 15
_MOST_DETAILS = 6
_HEADING = ("Change", "Old → new", "Operators", "Target", "Details")


def render_diff(diff: Diff) -> str:
    return "\n".join([f"**{_prose(diff_summary.headline(diff))}**", *_body(diff, LONGEST - _HEADLINE_ROOM)]) + "\n"


def render_folders(found: FolderDiff) -> str:
    """A table of all models, then each changed one in an equal share of the room that is left."""
    rows = diff_summary.models(found)
    failing = ("regression", "deleted")
    cells = [(escape(name), f"**{word}**" if word in failing else word, _prose(text)) for name, word, text in rows]
    lines = [f"**{_prose(diff_summary.folder_headline(found))}**", ""]
    lines += fitted(table(("Model", "Result", "Summary"), cells), LONGEST // 3, "model")
    changed = [name for name, word, _ in rows if word in ("regression", "changed") and name in found.models]
    shown = changed[: (LONGEST - length_of(lines)) // _LEAST_ROOM]
    for number, name in enumerate(shown):
        heading = ["", f"### {escape(name)}"]
        room = (LONGEST - length_of(lines)) // (len(shown) - number) - length_of(heading)
        lines += [*heading, *_body(found.models[name], room)]
    if rest := len(changed) - len(shown):
        lines += ["", f"And {count(rest, 'more changed model')}; {_ELSEWHERE}"]
    return "\n".join(lines) + "\n"


def _body(diff: Diff, room: int) -> list[str]:
    lines = [""] * bool(diff.regressions) + [f"- **Regression**: {_prose(text)}" for text in diff.regressions]
    if builds := diff_summary.builds(diff, with_files=True):
        lines += ["", "<br>".join(f"{label.capitalize()}: {_prose(text)}" for label, text in builds)]
    heading, *body = diff_summary.table(diff)
    lines += ["", *table(heading, ([_prose(cell) for cell in row] for row in body), figures=True), "", ESTIMATES]
    if diff.costs:
        lines += ["", *table(("Cost", "Old → new", "Change"), _costs(diff), figures=True)]
    for note in diff.notes:
        lines += ["", f"Note: {escape(note)}"]
    lines = fitted(lines, room - 3 * _REMARK_ROOM, "line")
    if diff.layers is not None:
        lines += ["", *fitted(_layers(diff), room - length_of(lines) - _REMARK_ROOM, "layer")]
    elif blocks := diff_summary.blocks(diff):
        lines += ["", *_changes(blocks, room - length_of(lines) - 2 * _REMARK_ROOM)]
    return lines


def _costs(diff: Diff) -> Iterator[list[str]]:
    for cost in diff.costs:
        figures, _, share = spell_change(cost.old, cost.new, cost.unit).removesuffix(")").partition(" (")
        peak = f": {escape(cost.peak)}" if cost.peak else ""
        yield [f"**{escape(diff_summary.cost_title(diff, cost))}**{peak}", _prose(figures), share]
        for growth, figures, name in (
            diff_summary.contributions(diff, cost) if diff.layers is None or cost.unit == "bytes" else ()
        ):
            yield [f"&emsp;{escape(name)}", _prose(figures), growth]


def _layers(diff: Diff) -> list[str]:
    if not (rows := diff_layers.table(diff, "\N{EM SPACE}")):
        return [diff_layers.NO_LAYERS]
    return table(rows[0], ([_prose(cell).replace("\N{EM SPACE}", "&emsp;") for cell in row] for row in rows[1:]))


def _changes(blocks: list[Block], room: int) -> list[str]:
    """If not all fit, regressions go first."""
    ranked = sorted(range(len(blocks)), key=lambda index: not blocks[index].regression)
    lengths = accumulate(len(" | ".join(_cells(blocks[index]))) + 5 for index in ranked)
    fitting = len(list(takewhile(lambda used: used <= room, lengths)))
    lines = table(_HEADING, [_cells(blocks[index]) for index in sorted(ranked[:fitting])]) if fitting else []
    if rest := sum(len(blocks[index].changes) for index in ranked[fitting:]):
        lines += ["", f"And {count(rest, 'more changed operator')}; {_ELSEWHERE}"]
    if fitting > _MOST_OPEN_ROWS:
        return ["<details><summary>Changed operators</summary>", "", *lines, "", "</details>"]
    return lines


def _cells(block: Block) -> list[str]:
    ops = [code(op) for op in {operation(change): None for change in block.changes}]
    return [
        f"**{block.kind}**" if block.regression else block.kind,
        _prose(block.ids),
        "<br>".join(filter(None, (escape(block.layer), ", ".join(_first(ops))))),
        "<br>".join(filter(None, (_prose(block.target), _prose(block.composite)))),
        "<br>".join(_first(list(_details(block)))),
    ]


def _details(block: Block) -> Iterator[str]:
    """Knock-ons are left out where a reason of another kind is there to show."""
    rooted = any(change.reason and change.reason.kind != "knock-on" for change in block.changes)
    changes = block.changes[:1] if block.is_uniform else block.changes
    for change in changes:
        said = [code(describe(edit)) for edit in change.edits]
        if (reason := reason_of(change)) and not (rooted and reason.kind == "knock-on"):
            said.append(escape(explain(reason)))
        for text in said:
            yield f"{escape(cite(change.new or ''))} {text}" if changes[1:] else text


def _first(items: list[str]) -> list[str]:
    rest = len(items) - _MOST_DETAILS
    return [*items[:_MOST_DETAILS], f"and {rest:,} more"] if rest > 1 else items


def _prose(text: str) -> str:
    return " → ".join(map(escape, text.split(" -> ")))
