"""The page for a diff: what changed and what that costs, then both builds side by side."""

from typing import get_args

from opmap.diffing.costs import spell_change
from opmap.diffing.model import ChangeKind, Contribution, Cost, Diff
from opmap.render import diff_layers, diff_summary
from opmap.render.colours import colours
from opmap.render.html.build import build_data
from opmap.render.html.page import Targets, asset, document, link, notes, table, text
from opmap.render.summary import ESTIMATES
from opmap.reports.roles import roles
from opmap.wording import count

_MOST_LAYERS = 2000


def render_diff(diff: Diff) -> str:
    targets, headline = Targets(colours(diff.old, diff.new)), _arrows(diff_summary.headline(diff))
    speed = next((cost for cost in diff.costs if cost.operators and cost.unit != "bytes"), None)
    of_layers = diff_layers.layer_cost(diff)
    data = {
        "old": build_data(diff.old, roles(diff.old), targets),
        "new": build_data(diff.new, roles(diff.new), targets),
        "pairs": diff.pairs,
        "kinds": [*get_args(ChangeKind), "conversion added", "conversion deleted", "part added", "part deleted"],
        "changes": [
            {
                "kind": change.kind,
                "label": change.counted_as or f"part {change.kind}",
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
                "isSpeed": cost is speed,
                "parts": [_contribution(diff, part, cost) for part in cost.operators],
            }
            for cost in diff.costs
            if cost.operators
        ],
        "layers": _layers(diff),
        "layerCost": of_layers and _arrows(diff_summary.cost_title(diff, of_layers)),
        "isByLayer": diff.layers is not None,
    }
    builds = (f"<p><b>{role.title()}</b> {text(_arrows(title))}</p>" for role, title in diff_summary.builds(diff, True))
    return document(
        headline,
        targets,
        ("diff.css", "pairs.js", "growth.js", "stages.js", "diff.js"),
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


def _signed(growth: str) -> str:
    return growth.replace("-", "\N{MINUS SIGN}")


def _contribution(diff: Diff, part: Contribution, cost: Cost) -> dict[str, object]:
    return {
        "name": part.name,
        "layer": diff_summary.layer_of(diff, part, cost),
        "old": part.before,
        "new": part.after,
        "growth": part.growth,
        "change": _signed(diff_summary.growth(part, cost.unit)),
        "figures": _arrows(diff_summary.figures(part, cost.unit)),
    }


def _layers(diff: Diff) -> list[dict[str, object]]:
    """A row lists only the pairs that no row under it does."""
    rows, cost = list[dict[str, object]](), diff_layers.layer_cost(diff)
    unlisted = {pair: place for place, pair in enumerate(diff.pairs)}
    for layer in reversed(diff.by_layer(_MOST_LAYERS)):
        cells = diff_layers.cells(layer, cost)
        rows.append(
            {
                "name": layer.name,
                "depth": layer.depth,
                "own": [unlisted.pop(pair) for pair in layer.pairs if pair in unlisted],
                "growth": (layer.new or 0) - (layer.old or 0),
                "change": _signed(cells.growth),
                "figures": _arrows(cells.figures),
                "onHost": _arrows(cells.on_host),
                "changes": cells.changes,
            }
        )
    return rows[::-1]


def _table(diff: Diff, targets: Targets) -> str:
    """A target's link finds the new build's operators on it, or those that left it if it has none now."""
    heading, *body = diff_summary.table(diff)
    rows = []
    for total, (name, *figures) in zip(diff.targets, body, strict=True):
        title = targets.link(name if total.new.operators else f"from {name}", name)
        rows.append((targets.number[name], [title, *map(_cell, figures)]))
    return table(heading, rows)


def _cell(figure: str) -> str:
    old, arrow, new = figure.partition(" -> ")
    return f'<span class="dim">{text(old)} &rarr;</span> <b>{text(new)}</b>' if arrow else text(figure)


def _costs(diff: Diff) -> str:
    rows = ""
    for cost in diff.costs:
        growth = 0 if cost.old is None or cost.new is None or cost.caveat else cost.new - cost.old
        trend = "grew" if growth > 0 else "shrank" if growth < 0 else "same"
        title, change = _arrows(diff_summary.cost_title(diff, cost)), spell_change(cost.old, cost.new, cost.unit)
        remark = cost.peak or (cost.caveat if cost.changed else None)
        peak = f' <span class="dim">{text(remark)}</span>' if remark else ""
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
