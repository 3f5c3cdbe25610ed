"""Links, the history, the search box and the focus."""

import pytest

from opmap.render.html import render
from opmap.reports.model import Finding
from tests.explorer.support import (
    address,
    begin,
    chip,
    chosen,
    details,
    fragmented,
    go_to,
    in_both_browsers,
    profiled,
    row,
    rows,
    step,
)

pytestmark = pytest.mark.browser


@in_both_browsers
def test_back_undoes_one_step(page):
    page.locator("#search").press_sequentially("gate")
    chip(page, "host").click()
    row(page, "source", "%13").click()
    for key in "jj":
        page.keyboard.press(key)
    assert address(page) == "#op=15&q=gate&only=host"
    assert [step(page, -1) for _ in range(4)] == ["#op=13&q=gate&only=host", "#q=gate&only=host", "#q=gate", ""]
    assert (page.input_value("#search"), page.inner_text("#matches"), details(page)) == ("", "", "")
    assert step(page, 3) == "#op=13&q=gate&only=host"
    assert begin(chosen(page, "source"), "host %13")
    assert chip(page, "host").get_attribute("aria-pressed") == "true"


def test_links_keep_the_search_the_filter_and_the_focus(visit, doorbell):
    page = visit(render(doorbell), "#op=13&q=gate&only=host")
    page.get_by_role("link", name="Link", exact=True).click()
    assert address(page) == "#op=13&q=gate&only=host"
    page.locator("#details a", has_text="%12").press("Enter")
    assert address(page) == "#op=12&q=gate&only=host"
    assert page.inner_text("#matches") == "3 of 32 operators"
    assert begin(chosen(page, "source"), "ethos-u %12")  # listed, though the filter hides it
    assert page.evaluate("document.activeElement.id") == "details"
    page.keyboard.press("j")
    assert address(page) == "#op=13&q=gate&only=host"
    assert begin(rows(page, "source"), "host %13", "host %14", "host %15")
    page.locator("#verdict a", has_text="host-island").click()
    assert address(page).endswith("&q=gate&only=host")
    page.get_by_role("button", name="Close the details").click()
    assert page.evaluate("document.activeElement.ariaLabel") == "Source"


def test_an_address_that_names_what_the_page_lacks_says_so(visit, doorbell):
    page = visit(render(doorbell), "#op=999")
    choices = ("op=999", "finding=0", "region=%ZZ", "line=length", "run=-1", "group=", "new=21", "constructor=1")
    for link in (*choices, "only=gpu", "hide=all", "zoom=gate"):
        go_to(page, link)
        assert page.inner_text("#notice") == f"This page has no {link.rstrip('=')}."
        assert (address(page), details(page)) == (f"#{link}", "")
        assert rows(page, "source")[0].startswith("host %0")
    go_to(page, "only=gpu,host&op=13")
    assert (page.inner_text("#matches"), page.inner_text("#notice")) == (
        "6 of 32 operators",
        "This page has no only=gpu.",
    )
    go_to(page, "only=unknown")  # a status, which `--only` accepts too
    assert (page.inner_text("#matches"), page.inner_text("#notice")) == ("0 of 32 operators", "")
    chip(page, "unknown").click()
    assert (address(page), chip(page, "unknown").is_visible()) == ("", False)


def test_the_zoom_is_in_the_address_and_back_undoes_it(visit):
    page = visit(render(profiled(400)))
    page.locator(".cell", has_text="mix").click()
    page.locator(".cell", has_text="400 smaller").click()
    page.locator(".cell", has_text="380 smaller").click()
    zoomed, cells = address(page), page.locator(".cell").all_inner_texts()
    assert zoomed.endswith("&zoom=net%2Fblock_%7B0-399%7D%2Fmix&skip=20")
    page.reload()
    assert (address(page), page.locator(".cell").all_inner_texts()) == (zoomed, cells)
    assert step(page, -1) == zoomed.replace("skip=20", "skip=0")
    assert step(page, -1) == zoomed.removesuffix("&skip=20")
    assert page.inner_text("#crumbs").endswith("mix")
    assert (step(page, -1), page.inner_text("#crumbs")) == ("", "")


@pytest.mark.parametrize("search", ["", "&q=relu", "&q=nothing"])
def test_a_finding_scrolls_to_its_cause_whatever_the_search(visit, search):
    report = fragmented(90)
    report.findings = [Finding("host-island", "It splits.", (), tuple(range(240)), (200,))]
    page = visit(render(report), f"#finding=1{search}")
    for _ in range(2):  # the second time by the link to where the page already is
        assert begin([text for text in chosen(page, "source") if "cause" in text], "host %200")
        assert any(text.startswith("host %133") for text in chosen(page, "program"))
        page.locator("#source .list").evaluate("list => list.scrollTop = 0")
        page.locator("#verdict a").click()


def test_a_filter_keeps_the_choice(visit, doorbell):
    page = visit(render(doorbell), "#op=14")
    chip(page, "cmsis-nn").click()
    page.fill("#search", "clip")
    assert address(page) == "#op=14&q=clip&only=cmsis-nn"
    assert begin(rows(page, "source"), "host %14", "cmsis-nn cmsis-nn.qnn_conv2d", "cmsis-nn %24")
    assert details(page).startswith("%14")


def test_a_large_choice_does_not_bury_the_matches(visit):
    report = profiled(40)
    report.operators[-1].name = "head/sin"
    page = visit(render(report), "#layer=net")
    page.fill("#search", "head")
    assert len(chosen(page, "source")) == 8
    assert rows(page, "source")[-1].startswith("host %119")


def test_enter_chooses_an_exact_id_or_operator_before_a_mention(page):
    for words, wanted in (("%14", 14), ("erf", 14), ("21", 21), ("%2", 2), ("QNN.ADD", 20), ("softmax", "return")):
        page.fill("#search", words)
        page.keyboard.press("Enter")
        assert address(page).startswith(f"#op={wanted}&"), words


def test_escape_in_the_search_box_clears_only_the_search(visit, doorbell):
    page = visit(render(doorbell), "#q=erf&only=host")
    page.keyboard.press("/")
    page.keyboard.press("Escape")
    assert address(page) == "#only=host"
