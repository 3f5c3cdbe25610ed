"""A result as a notebook's output: a summary whose length does not grow with the model, or the explorer in a frame.

The summary has no script, and takes its colours from the notebook. It reads as well without its style, which Jupyter
removes from a notebook that is not trusted.
"""

from collections.abc import Iterable, Sequence
from functools import singledispatch
from html import escape
from math import inf

from opmap.diffing.costs import spell_change
from opmap.diffing.model import Diff, FolderDiff
from opmap.fixing.results import Fixed
from opmap.probing.results import Probes
from opmap.render import diff_summary, fix_text, probe_text, summary
from opmap.render.breakdown import by_layer
from opmap.render.colours import colours
from opmap.render.html.page import text
from opmap.render.listing import explain
from opmap.render.view import Shown, View
from opmap.reports.model import Report
from opmap.reports.totals import totals
from opmap.wording import count, shorten

_MOST_ITEMS = 12  # in a list or a table
_MOST_FINDINGS = 5
_MOST_LAYERS = 24
_LONGEST_TEXT = 600  # characters, in one cell or sentence

_STYLE = """<style>
div.opmap table { margin: 0.6em 0; table-layout: auto; }
div.opmap table :is(th, td) { padding: 0.2em 0.7em; max-width: none; }
div.opmap :is(p, ul) { margin: 0.4em 0; }
div.opmap small { opacity: 0.75; }
div.opmap summary { cursor: pointer; font-weight: bold; }
div.opmap iframe { box-sizing: border-box; border: 1px solid #8886; }
:is([data-jp-theme-light="true"], .vscode-light) div.opmap iframe { color-scheme: light; }
:is([data-jp-theme-light="false"], .vscode-dark) div.opmap iframe { color-scheme: dark; }
</style>"""


@singledispatch
def render(result: object) -> str:
    raise TypeError(f"no summary for {type(result).__name__}")


@render.register
def _report(report: Report) -> str:
    shown = Shown(report)
    return _output(
        _headline(summary.headline(report)),
        _totals(report),
        _list(f"{label}: {fact}" for label, fact in summary.facts(report) if label),
        _list(f"Note: {note}" for note in summary.listing_notes(shown)),
        _findings(report),
        _layers(report),
        _hint("<code>print()</code> lists every operator, and <code>.explore()</code> opens the explorer here."),
    )


@render.register
def _diff(diff: Diff) -> str:
    costs = [f"{diff_summary.cost_title(diff, c)}: {spell_change(c.old, c.new, c.unit)}" for c in diff.costs]
    blocks = sorted(diff_summary.blocks(diff), key=lambda block: not block.regression)
    return _output(
        _headline(diff_summary.headline(diff)),
        _list(f"Regression: {regression}" for regression in diff.regressions),
        _table(diff_summary.table(diff), figures=slice(1, None)),
        _hint(summary.ESTIMATES),
        _list([*(f"{label}: {build}" for label, build in diff_summary.builds(diff)), *costs]),
        _list(f"Note: {note}" for note in diff.notes),
        _table([["Change", "Old -> new", "Layer", "Operators", "Target", "Details"], *map(_change, blocks)]),
        _hint("<code>print()</code> lists every change, and <code>.explore()</code> opens the explorer here."),
    )


@render.register
def _folders(found: FolderDiff) -> str:
    return _output(
        _headline(diff_summary.folder_headline(found)),
        _table([("Model", "Result", "Summary"), *diff_summary.models(found)]),
        _hint("<code>print()</code> lists every change, and <code>.models[name]</code> is one model's diff."),
    )


@render.register
def _probes(found: Probes) -> str:
    rows = [(operators, " ".join(sentences)) for operators, sentences in probe_text.answers(found)]
    return _output(
        _headline(f"{count(len(found.probes), 'probe')} of {found.compiler} for {found.target}"),
        _table([("Operator", "Result"), *rows]),
        _list(found.notes),
    )


@render.register
def _fixed(result: Fixed) -> str:
    figures = fix_text.figures(result)
    return _output(
        _headline(fix_text.headline(result)),
        _table(figures, figures=slice(1, None)) if figures else "",
        *(_table([(title, "", ""), *entries]) for title, entries in fix_text.sections(result)),
        _list(fix_text.closing_lines(result)),
    )


def frame(page: str, height: int) -> str:
    """The sandbox lets the page run its script, and keeps that from the notebook and its kernel."""
    size = f'width="100%" height="{height:d}"'
    return _output(f'<iframe title="opmap explorer" sandbox="allow-scripts" {size} srcdoc="{escape(page)}"></iframe>')


def _totals(report: Report) -> str:
    """The table of targets, below a bar with each one's share in the explorer's colours."""
    colour, whole = colours(report), len(report.operators)
    bar = "".join(
        f'<span title="{_text(total.target)}" style="display: inline-block; height: 8px; '
        f'width: {99 * total.operators / whole:.2f}%; background-color: {colour[total.target]}"></span>'
        for total in totals(report)
        if total.operators
    )
    table = _table(summary.table(report), figures=slice(1, None))
    return f'<div style="max-width: 40em">{bar}</div>{table}{_hint(summary.ESTIMATES)}'


def _findings(report: Report) -> str:
    major = [finding for finding in report.findings if not finding.minor][:_MOST_FINDINGS]
    items = [f"<li><b>{_text(finding.code)}</b>: {_text(finding.message)}</li>" for finding in major]
    if rest := len(report.findings) - len(major):
        items.append(f"<li>{count(rest, 'smaller finding')} in <code>.findings</code></li>")
    return _section("Findings", f"<ul>{''.join(items)}</ul>") if items else ""


def _layers(report: Report) -> str:
    """The table of `--by layer`, as deep as fits in a few rows, then deeper layers with a cause if there is room."""
    if not any(operator.name or operator.path for operator in report.operators):
        return ""
    layers = by_layer(Shown(report, View(by="layer")))
    depths = sorted(entry.depth for entry in layers.entries)
    too_deep = max(depths[_MOST_ITEMS], 1) if len(depths) > _MOST_ITEMS else inf
    kept = [entry for entry in layers.entries if entry.depth < too_deep or entry.why]
    if len(kept) > _MOST_LAYERS:
        kept = [entry for entry in kept if entry.depth < too_deep]
    cells = layers._replace(entries=kept).cells(indent="\N{EM SPACE}")
    figures = slice(1, -1 if cells[0][-1] == layers.last else None)
    table = _table(cells, figures, most=len(cells)) + _hint("Constants and quantise/dequantise pairs are not counted.")
    return _section("Layers", table, is_open=len(kept) <= _MOST_LAYERS)


def _change(block: diff_summary.Block) -> list[str]:
    ops = ", ".join(dict.fromkeys(map(diff_summary.operation, block.changes)))
    edits = [diff_summary.describe(edit) for change in block.changes for edit in change.edits]
    reasons = [explain(reason) for change in block.changes if (reason := diff_summary.reason_of(change))]
    kind = f"{block.kind} (regression)" if block.regression else block.kind
    return [kind, block.ids, block.layer, ops, block.target, "; ".join(dict.fromkeys([*edits, *reasons[:1]]))]


def _output(*parts: str) -> str:
    """The two `ignore` classes keep MathJax, in versions 2 and 3, from reading a name with `$` as a formula."""
    return "\n".join(['<div class="opmap tex2jax_ignore mathjax_ignore">', _STYLE, *filter(None, parts), "</div>"])


def _text(words: str) -> str:
    return "&emsp;".join(map(text, shorten(words, _LONGEST_TEXT).split("\N{EM SPACE}")))


def _headline(words: str) -> str:
    return f"<p><b>{_text(words)}</b></p>"


def _hint(html: str) -> str:
    return f"<p><small>{html}</small></p>"


def _section(title: str, html: str, is_open: bool = True) -> str:
    return f"<details{' open' * is_open}><summary>{title}</summary>{html}</details>"


def _list(sentences: Iterable[str]) -> str:
    items = [f"<li>{_text(sentence)}</li>" for sentence in sentences]
    return f"<ul>{''.join(items[:_MOST_ITEMS])}</ul>{_left_out(len(items) - _MOST_ITEMS)}" if items else ""


def _table(rows: Sequence[Sequence[str]], figures: slice = slice(0), most: int = _MOST_ITEMS) -> str:
    """The first row is the heading. The columns in `figures` are aligned to the right."""
    heading, *body = rows
    if not body:
        return ""
    # On each cell, as Jupyter's own style would otherwise align every column to the right.
    columns = range(len(heading))
    sides = ["right" if column in columns[figures] else "left" for column in columns]

    def row(tag: str, cells: Sequence[str]) -> str:
        aligned = zip(sides, cells, strict=True)
        html = "".join(f'<{tag} style="text-align: {side}">{_text(cell)}</{tag}>' for side, cell in aligned)
        return f"<tr>{html}</tr>"

    listed = "\n".join(row("td", cells) for cells in body[:most])
    return f"<table><thead>{row('th', heading)}</thead><tbody>{listed}</tbody></table>{_left_out(len(body) - most)}"


def _left_out(number: int) -> str:
    return _hint(f"And {number:,} more, which <code>print()</code> lists.") if number > 0 else ""
