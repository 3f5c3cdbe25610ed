"""A report as text in each format. A format's module is imported only when it is used."""

from importlib import import_module

from opmap.render.view import LISTINGS, WHOLE, Shown, View
from opmap.reports.codec import to_json
from opmap.reports.model import Report

FORMATS = ("text", "json", "csv", "markdown", "html", "tvmc", "model-explorer")


def render(report: Report, name: str, view: View = WHOLE) -> str:
    view.check(name)
    if name == "json":
        return to_json(report).decode()
    module = import_module(f"{__name__}.{name.replace('-', '_')}")
    text: str = module.render(Shown(report, view) if name in LISTINGS else report)
    return text
