"""Which formats each kind of result has, and which of them a file's name asks for."""

from collections.abc import Collection
from pathlib import Path
from pkgutil import resolve_name

from opmap import render
from opmap.errors import OpmapError
from opmap.reports.model import Report

EXTENSIONS = {
    ".txt": "text",
    ".json": "json",
    ".csv": "csv",
    ".md": "markdown",
    ".markdown": "markdown",
    ".html": "html",
    ".htm": "html",
}

# By a result's class and a format, its renderer as `module:function`. Only the one that is used gets imported.
_RENDERERS = {
    "Diff": {
        "text": "render.diff_text:render_diff",
        "json": "diffing.model:Diff.to_json",
        "markdown": "render.diff_markdown:render_diff",
        "html": "render.html:render_diff",
    },
    "FolderDiff": {
        "text": "render.diff_text:render_folders",
        "json": "diffing.model:FolderDiff.to_json",
        "markdown": "render.diff_markdown:render_folders",
    },
    "Fixed": {
        "text": "render.fix_text:to_text",
        "json": "reports.codec:indented_json",
        "markdown": "render.fix_text:to_markdown",
    },
    "Probes": {"text": "render.probe_text:to_text", "json": "reports.codec:indented_json"},
}
DIFF_FORMATS = tuple(_RENDERERS["Diff"])


def choose_format(chosen: str | None, output: Path | None, known: Collection[str], default: str = "text") -> str:
    """The format that was asked for, or else the one that the file's extension names, or else `default`."""
    name = chosen or (EXTENSIONS.get(output.suffix.lower()) if output else None) or default
    if name not in known:
        place = "" if chosen else f"{output}: "
        raise OpmapError(f"{place}no format {name!r} here; choose from {', '.join(known)}")
    return name


def formats_of(result: object) -> Collection[str]:
    if isinstance(result, Report):
        return render.FORMATS
    if type(result).__name__ not in _RENDERERS:
        raise OpmapError(f"expected a report, a diff or probes, not {type(result).__name__}")
    return _RENDERERS[type(result).__name__]


def render_result(result: object, name: str) -> str:
    """The whole of a result, in one of `formats_of(result)`."""
    if isinstance(result, Report):
        return render.render(result, name)
    text: str = resolve_name(f"opmap.{_RENDERERS[type(result).__name__][name]}")(result)
    return text
