"""The page for a diff: what changed, then both builds side by side."""

from typing import get_args

from opmap.diffing.model import ChangeKind, Diff
from opmap.render import diff_summary
from opmap.render.colours import colours
from opmap.render.html.build import build_data
from opmap.render.html.page import Targets, asset, document, notes, table, text
from opmap.render.summary import ESTIMATES
from opmap.reports.roles import roles
from opmap.wording import count


def render_diff(diff: Diff) -> str:
    targets, headline = Targets(colours(diff.old, diff.new)), diff_summary.headline(diff).replace(" -> ", " → ")
    data = {
        "old": build_data(diff.old, roles(diff.old), targets),
        "new": build_data(diff.new, roles(diff.new), targets),
        "pairs": diff.pairs,
        "kinds": get_args(ChangeKind),
        "changes": [
            {
                "kind": change.kind,
                "old": change.before and change.before.index,
                "new": change.after and change.after.index,
                "edits": change.edits,
                "regression": change.regression,
            }
            for change in diff.changes
        ],
    }
    return document(
        headline,
        targets,
        ("diff.css", "pairs.js", "diff.js"),
        data,
        headline=text(headline),
        builds="",
        figures=f'{_table(diff, targets)}\n<p class="note">{ESTIMATES}</p>\n{notes(diff.notes)}',
        verdict=_regressions(diff),
        panes=asset("diff.html"),
        keys=asset("diff-keys.html"),
    )


def _table(diff: Diff, targets: Targets) -> str:
    heading, *body = diff_summary.table(diff)
    rows = [(targets.number[name], [targets.link(name, name), *map(_cell, figures)]) for name, *figures in body]
    return table(heading, rows)


def _cell(figure: str) -> str:
    old, arrow, new = figure.partition(" -> ")
    return f'<span class="dim">{text(old)} &rarr;</span> <b>{text(new)}</b>' if arrow else text(figure)


def _regressions(diff: Diff) -> str:
    if not diff.regressions:
        return '<h2>Regressions</h2>\n<p class="note">None.</p>'
    items = "".join(f"<li>{text(sentence)}</li>\n" for sentence in diff.regressions)
    return f'<h2 class="bad">{count(len(diff.regressions), "regression")}</h2>\n<ul>\n{items}</ul>'
