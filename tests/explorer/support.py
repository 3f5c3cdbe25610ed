"""Reading a page as its user sees it, and reports to put on one."""

import re

import msgspec
import pytest

import opmap
from tests.tflite.models import Model

LAPTOP = {"width": 1440, "height": 900}
PHONE = {"width": 390, "height": 844}
LANDSCAPE = {"width": 844, "height": 390}
MARKUP = "</script><img src=x onerror=alert(1)><!-- \"'&amp; $title `${1}`"

in_both_browsers = pytest.mark.parametrize(
    "browser_name", ["chromium", pytest.param("firefox", marks=pytest.mark.firefox)]
)

# Once two frames are drawn, the page has answered every event, a change of address or size too.
_SETTLE = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
_IN_VIEW = """(rows) => rows.filter((row) => {
  const [own, pane] = [row, row.closest(".list")].map((element) => element.getBoundingClientRect());
  return own.bottom > pane.top && own.top < pane.bottom;
}).map((row) => row.innerText.replace(/\\s+/g, " ").trim())"""


def settle(page):
    page.evaluate(_SETTLE)


def rows(page, pane, selector="[role=option]"):
    """The text of each row that is scrolled into view."""
    settle(page)
    return page.locator(f"#{pane} {selector}").evaluate_all(_IN_VIEW)


def chosen(page, pane):
    return rows(page, pane, "[aria-selected=true]")


def begin(texts, *beginnings):
    """Whether there is one text for each beginning, and it starts so."""
    return len(texts) == len(beginnings) and all(map(str.startswith, texts, beginnings))


def row(page, pane, text):
    return page.locator(f"#{pane} [role=option]", has_text=text).first


def chip(page, name):
    return page.locator("#filters button", has_text=re.compile(f"^{name}"))


def details(page):
    settle(page)
    return " ".join(page.inner_text("#details").split())


def address(page):
    settle(page)
    return page.evaluate("location.hash")


def go_to(page, link):
    """As if it were typed after the page's address."""
    page.evaluate("link => location.hash = link", link)
    settle(page)


def fragmented(blocks):
    """Two operators in a region and one on the host, over and over."""
    source, partitioned = Model(), Model("Vela 4")
    first, second = source.input("x"), partitioned.input("x")
    for block in range(blocks):
        for op, name in (("RELU", f"a{block}"), ("TANH", f"b{block}"), ("SIN", f"c{block}")):
            first = source.add(op, [first], [source.tensor(name)])
        second = partitioned.region([second], [partitioned.tensor(f"b{block}")])
        second = partitioned.add("SIN", [second], [partitioned.tensor(f"c{block}")])
    source.outputs, partitioned.outputs = [first], [second]
    return opmap.report(source.bytes(), partitioned.bytes())


def with_markup(report):
    """The report with MARKUP at the end of every text that a model or compiler can write."""
    fixed = {"status", "evidence", "kind", "format"}

    def marked(value):
        if isinstance(value, dict):
            return {key: item if key in fixed else marked(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [marked(item) for item in value]
        return value + MARKUP if isinstance(value, str) and value != "host" else value

    return msgspec.convert(marked(msgspec.to_builtins(report)), type(report))
