"""Reading a page as its user sees it, and reports to put on one."""

import re

import msgspec
import pytest

import opmap
from opmap.reports.model import Timing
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


def step(page, direction):
    """Go back or forward in the history, and return the address."""
    page.evaluate("by => new Promise((done) => { onhashchange = () => done(); history.go(by); })", direction)
    return address(page)


def fragmented(blocks, names=("a{}", "b{}", "c{}")):
    """Two operators in a region and one on the host, over and over."""
    source, partitioned = Model(), Model("Vela 4")
    first, second = source.input("x"), partitioned.input("x")
    for block in range(blocks):
        own = [name.format(block) for name in names]
        for op, name in zip(("RELU", "TANH", "SIN"), own, strict=True):
            first = source.add(op, [first], [source.tensor(name)])
        second = partitioned.region([second], [partitioned.tensor(own[1])])
        second = partitioned.add("SIN", [second], [partitioned.tensor(own[2])])
    source.outputs, partitioned.outputs = [first], [second]
    return opmap.report(source.bytes(), partitioned.bytes())


def profiled(blocks=4):
    """`fragmented` in layers. A region takes 30 us and a host operator 10 us; 10 us a block are unexplained."""
    report = fragmented(blocks, ("net/block_{}/mix/a/relu", "net/block_{}/mix/b/tanh", "net/block_{}/gate/sin"))
    for block in range(blocks):
        report.timings.append(Timing(f"ethos-u#{block}", "ethos-u", 30, (3 * block, 3 * block + 1)))
        report.timings.append(Timing(f"SIN_{block}", "host", 10, (3 * block + 2,)))
    report.timings.append(Timing("Reorder", "host", 10 * blocks, ()))
    report.runs = 20
    return report


def with_markup(report, markup=MARKUP):
    """The report with MARKUP at the end of every text that a model or compiler can write."""
    fixed = {"status", "evidence", "kind", "format"}

    def marked(value):
        if isinstance(value, dict):
            return {key: item if key in fixed else marked(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [marked(item) for item in value]
        return value + markup if isinstance(value, str) and value != "host" else value

    return msgspec.convert(marked(msgspec.to_builtins(report)), type(report))
