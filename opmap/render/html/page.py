"""Templates, styles, scripts and data as one file, which may run its own script and load nothing."""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template
from urllib.parse import quote

import msgspec

from opmap.wording import printable

_STYLES = ("page.css", "overview.css", "panes.css")
_SCRIPTS = ("dom.js", "list.js", "strip.js", "address.js", "filter.js", "controls.js", "tree.js", "facts.js")


class Targets:
    """A page's targets. Data refers to them by number, and the class `t<number>` carries the colour."""

    def __init__(self, colours: dict[str, str]) -> None:
        self.number = {target: number for number, target in enumerate(colours)}
        self.style = "".join(f".t{number} {{ --c: {colour}; }}\n" for number, colour in enumerate(colours.values()))

    def link(self, target: str, title: str) -> str:
        """A link that filters the page to the target."""
        return link("only", target, f'<span class="target">{text(title)}</span>')


def text(words: str) -> str:
    """Anything from a model, as text in an element or a quoted attribute."""
    return escape(printable(words))


def link(parameter: str, value: str, content: str) -> str:
    """A link to a choice or a filter on the page. `content` is HTML already."""
    return f'<a href="#{parameter}={quote(value, safe="")}">{content}</a>'


def folded(title: str, content: str) -> str:
    """`content` is HTML already."""
    return f"<details>\n<summary>{text(title)}</summary>\n{content}\n</details>"


def table(heading: Sequence[str], body: Iterable[tuple[int, Sequence[str]]]) -> str:
    """Each row is a target's number, and cells that are HTML already."""
    head = "".join(f'<th scope="col">{title}</th>' for title in heading)
    # A narrow screen has no room for columns, and shows each cell after its `data-title`.
    opened = [f'<td data-title="{title}">' for title in heading[1:]]
    rows = "\n".join(
        f'<tr class="t{number}"><th scope="row">{first}</th>'
        + "".join(f"{start}{cell}</td>" for start, cell in zip(opened, cells, strict=True))
        + "</tr>"
        for number, (first, *cells) in body
    )
    return f"<table>\n<thead><tr>{head}</tr></thead>\n<tbody>\n{rows}\n</tbody>\n</table>"


def notes(sentences: Iterable[str]) -> str:
    return "".join(f'<p class="note">Note: {text(sentence)}</p>\n' for sentence in sentences)


def asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def document(title: str, targets: Targets, own: Sequence[str], data: Mapping[str, object], **parts: str) -> str:
    """`own` names this page's styles and scripts, in order. `parts` fill the slots of page.html with HTML."""
    names = (*_STYLES, *_SCRIPTS, *own)
    style = "\n".join(["", *(asset(name) for name in names if name.endswith(".css")), targets.style])
    script = "\n".join(["", *(asset(name) for name in names if name.endswith(".js"))])
    # Without a `<`, no name can end the element or open a comment in it.
    encoded = msgspec.json.encode({"targets": list(targets.number), **data}).replace(b"<", rb"\u003c").decode()
    return Template(asset("page.html")).substitute(
        parts,
        title=text(title),
        style=style,
        style_hash=_digest(style),
        script=script,
        script_hash=_digest(script),
        data=encoded,
    )


def _digest(source: str) -> str:
    return "sha256-" + b64encode(sha256(source.encode()).digest()).decode()
