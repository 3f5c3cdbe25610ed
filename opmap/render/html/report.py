"""The page for a report."""

from opmap.render import listing, summary
from opmap.render.colours import colours
from opmap.render.costs import build_title
from opmap.render.html import overview
from opmap.render.html.build import build_data
from opmap.render.html.costs import costs
from opmap.render.html.flow import flow
from opmap.render.html.layers import listed_layers
from opmap.render.html.memory import memory_chart
from opmap.render.html.page import Targets, asset, document, text
from opmap.render.html.program import program_lines
from opmap.render.view import Shown
from opmap.reports.model import Report

_PANES = ("source.js", "program.js", "layout.js", "flow.js", "layers.js", "icicle.js", "picture.js", "memory.js")
_ASSETS = ("flow.css", "layers.css", "memory.css", "model.js", "selection.js", *_PANES, "details.js", "report.js")


def render(report: Report) -> str:
    targets, headline, shown = Targets(colours(report)), summary.headline(report), Shown(report)
    build, layers, measure = build_title(report), listed_layers(report, shown.roles), shown.measures[0]
    data = {
        "build": build_data(report, shown.roles, targets, layers),
        "rows": _rows(shown),
        "oneReason": listing.shared_reason(report) is not None,
        "program": program_lines(report, targets),
        "calls": list(report.call_sites.items()),
        "regions": report.regions,
        "findings": [
            {"code": f.code, "message": f.message, "operators": f.indices, "causes": f.causes, "gain": f.gain}
            for f in report.findings
        ],
        "flow": flow(report, targets),
        "layerMeasure": measure.title,
        "layerCosts": [measure.words(measure.of(layer.indices)) for layer in layers],
        "memory": memory_chart(report),
        "costs": costs(shown, targets),
    }
    return document(
        headline,
        targets,
        _ASSETS,
        data,
        headline=text(headline),
        builds=f"<p>{text(build)}</p>" if build else "",
        figures=overview.figures(shown, targets),
        verdict=overview.findings(report),
        panes=asset("report.html"),
        keys=asset("report-keys.html"),
    )


def _rows(shown: Shown) -> list[int | tuple[str, str]]:
    """The listing: an operator's index, or another line's kind and text."""
    indices = iter(range(len(shown.report.operators)))
    return [
        next(indices) if row.kind in ("operator", "member") else (row.kind, row.text) for row in listing.rows(shown)
    ]
