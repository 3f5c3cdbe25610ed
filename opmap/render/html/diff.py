"""The page for a diff: what changed and what that costs, then both builds side by side."""

from typing import get_args

from opmap.diffing.costs import spell, spell_change
from opmap.diffing.model import ChangeKind, Contribution, Cost, Diff
from opmap.render import diff_summary
from opmap.render.colours import colours
from opmap.render.html.build import build_data
from opmap.render.html.page import Targets, asset, document, link, notes, table, text
from opmap.render.summary import ESTIMATES
from opmap.reports.roles import roles
from opmap.wording import count


def render_diff(diff: Diff) -> str:
    targets, headline = Targets(colours(diff.old, diff.new)), _arrows(diff_summary.headline(diff))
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
        "regressed": diff.regressed,
        "costs": [
            {
                "title": _arrows(diff_summary.cost_title(diff, cost)),
                "isSpeed": cost.unit != "bytes",
                "parts": [_contribution(part, cost) for part in cost.operators],
            }
            for cost in diff.costs
            if cost.operators
        ],
    }
    builds = (f"<p><b>{role.title()}</b> {text(_arrows(title))}</p>" for role, title in diff_summary.builds(diff, True))
    return document(
        headline,
        targets,
        ("diff.css", "pairs.js", "growth.js", "diff.js"),
        data,
        headline=text(headline),
        builds="".join(builds),
        figures=f'{_table(diff, targets)}\n<p class="note">{ESTIMATES}</p>\n{notes(diff.notes)}',
        verdict=_regressions(diff) + _costs(diff),
        panes=asset("diff.html"),
        keys=asset("diff-keys.html"),
    )


def _arrows(words: str) -> str:
    return words.replace(" -> ", " → ")


def _contribution(part: Contribution, cost: Cost) -> dict[str, object]:
    return {
        "name": part.name,
        "old": part.before,
        "new": part.after,
        "growth": part.growth,
        "isCompared": None not in (part.old, part.new),
        "change": ("+" if part.growth > 0 else "\N{MINUS SIGN}") + spell(abs(part.growth), cost.unit),
        "figures": " → ".join("none" if value is None else spell(value, cost.unit) for value in (part.old, part.new)),
    }


def _table(diff: Diff, targets: Targets) -> str:
    heading, *body = diff_summary.table(diff)
    rows = [(targets.number[name], [targets.link(name, name), *map(_cell, figures)]) for name, *figures in body]
    return table(heading, rows)


def _cell(figure: str) -> str:
    old, arrow, new = figure.partition(" -> ")
    return f'<span class="dim">{text(old)} &rarr;</span> <b>{text(new)}</b>' if arrow else text(figure)


def _costs(diff: Diff) -> str:
    rows = ""
    for cost in diff.costs:
        growth = 0 if cost.old is None or cost.new is None else cost.new - cost.old
        trend = "grew" if growth > 0 else "shrank" if growth < 0 else "same"
        title, change = _arrows(diff_summary.cost_title(diff, cost)), spell_change(cost.old, cost.new, cost.unit)
        peak = f' <span class="dim">{text(cost.peak)}</span>' if cost.peak else ""
        rows += f'<dt>{text(title)}</dt><dd class="{trend}">{_cell(change)}{peak}</dd>\n'
    return f'\n<dl id="totals">\n{rows}</dl>' if rows else ""


def _regressions(diff: Diff) -> str:
    """Each sentence filters the page to its operators, or else to the target that it begins with."""
    if not diff.regressions:
        return '<h2>Regressions</h2>\n<p class="note">None.</p>'
    items = ""
    for rank, (sentence, operators) in enumerate(zip(diff.regressions, diff.regressed, strict=True), 1):
        tags = [f"regression {rank}"] if operators else []
        tags += [row.target for row in diff.targets if sentence.startswith(f"{row.target} ")]
        words = text(_arrows(sentence))
        items += f"<li>{link('only', tags[0], words) if tags else f'<p>{words}</p>'}</li>\n"
    return f'<h2 class="bad">{count(len(diff.regressions), "regression")}</h2>\n<ol>\n{items}</ol>'
