"""A diff's page, used in a browser."""

import pytest
from msgspec.structs import replace

import opmap
from opmap.graph import Placement
from opmap.render.html import render_diff
from opmap.reports.model import Build
from tests.explorer.support import (
    MARKUP,
    PHONE,
    address,
    begin,
    chip,
    chosen,
    details,
    in_both_browsers,
    profiled,
    row,
    rows,
    with_markup,
)
from tests.support import EXAMPLES, pair

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def earlier():
    return opmap.report(*pair(EXAMPLES / "doorbell-v1"))


@pytest.fixture
def page(visit, earlier, doorbell):
    return visit(render_diff(opmap.diff(earlier, doorbell)))


def test_the_command_writes_a_page_with_regressions_first(visit, cli, tmp_path):
    for version in ("v1", "v2"):
        cli("report", *pair(EXAMPLES / f"doorbell-{version}"), "-o", f"{version}.json")
    cli("diff", "v1.json", "v2.json", "-o", "diff.html")
    page = visit((tmp_path / "diff.html").read_text(encoding="utf-8"))
    assert page.inner_text("h1") == "25 → 32 operators: 7 added, 4 moved"
    assert "1 → 3" in page.inner_text("#figures")
    assert "moved from ethos-u to cmsis-nn" in page.inner_text("#verdict")
    assert ["regression" in text for text in rows(page, "changes")] == [True] * 7 + [False] * 4


@in_both_browsers
def test_a_change_shows_both_builds_side_by_side(page):
    row(page, "changes", "%14 → %21").click()
    (both,) = chosen(page, "both")
    assert both.startswith("ethos-u %14 = qnn.conv2d(")
    assert "→ cmsis-nn %21 = qnn.conv2d(" in both
    for fact in ("dilation default → [3, 3]", "Composite ethos-u.qnn_conv2d", "Composite cmsis-nn.qnn_conv2d"):
        assert fact in details(page)
    assert address(page) == "#new=21"
    row(page, "both", "%24 = clip").click()
    assert begin(chosen(page, "changes"), "%17 → %24 clip")


def test_a_kind_of_change_and_a_target_narrow_each_other(page):
    chip(page, "added").click()
    chip(page, "host").click()
    assert begin(rows(page, "both"), "+ host %13", "+ host %14", "+ host %15")
    page.fill("#search", "dequantize")
    assert begin(rows(page, "changes"), "%13 qnn.dequantize")


def test_keys_step_through_the_changes(page):
    for key in "nnnnnnp":
        page.keyboard.press(key)
    assert address(page) == "#new=13"
    for key in ("/", "e", "x", "p", "a", "n", "d", "Enter"):
        page.keyboard.press(key)
    assert address(page) == "#new=5&q=expand"


def test_a_deleted_operator_is_linked_by_its_old_id(visit, earlier, doorbell):
    page = visit(render_diff(opmap.diff(doorbell, earlier)), "#old=14", viewport=PHONE)
    assert begin(chosen(page, "changes"), "%14 erf")
    page.get_by_role("button", name="Both builds").click()
    assert chosen(page, "both") == ["host %14 = erf(%13)"]
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_no_changes_leaves_both_builds_to_read(visit, doorbell):
    page = visit(render_diff(opmap.diff(doorbell, doorbell)))
    page.keyboard.press("ArrowDown")
    assert "No operator changed." in page.inner_text("#changes")
    assert details(page).startswith("qnn.quantize unchanged")


def test_markup_from_a_model_stays_text(visit, earlier, doorbell):
    page = visit(render_diff(opmap.diff(with_markup(earlier), with_markup(doorbell))))
    row(page, "changes", "erf").click()
    assert f"Name gate{MARKUP}" in details(page)
    assert MARKUP in page.inner_text("#verdict")
    assert page.locator("img").count() == 0


def test_a_target_is_that_of_the_new_build(page, visit, earlier, doorbell):
    assert chip(page, "ethos-u").inner_text() == "ethos-u22"
    chip(page, "moved").click()
    chip(page, "ethos-u").click()
    assert page.inner_text("#matches") == "0 of 32 operators"
    chip(page, "ethos-u").click()
    chip(page, "from ethos-u").click()
    assert page.inner_text("#matches") == "4 of 32 operators"
    page = visit(render_diff(opmap.diff(doorbell, doorbell)), "#only=regression")
    assert (page.inner_text("#matches"), rows(page, "both")) == ("0 of 32 operators", [])


def test_a_regression_opens_to_all_of_its_operators(page):
    page.locator("#verdict a", has_text="added on host").click()
    assert begin(rows(page, "changes"), "%13", "%14", "%15")
    page.locator("#verdict a", has_text="went from 1 region").click()
    assert address(page) == "#only=ethos-u"


def test_a_kind_of_change_is_searched_and_an_exact_id_wins(page):
    page.fill("#search", "moved")
    assert len(rows(page, "changes")) == 4
    page.fill("#search", "%14")
    page.keyboard.press("Enter")
    assert address(page) == "#new=14&q=%2514"


def test_all_composites_of_an_operator_are_named_and_no_evidence_is_no_doubt(visit, earlier):
    def placed(composite):
        places = (Placement("host", None, None, None), Placement("host", None, composite, 99))
        first = replace(earlier.operators[0], placements=places, evidence=None)
        return replace(earlier, operators=[first, *earlier.operators[1:]])

    page = visit(render_diff(opmap.diff(placed("npu.a"), placed("npu.b"))), "#new=0")
    assert "no composite and npu.a → no composite and npu.b" in chosen(page, "changes")[0]
    assert "settles" not in details(page)


def test_both_builds_are_named_with_what_got_slower_and_faster(visit):
    old, new = (replace(profiled(), build=Build("kws", version, "ethos-u55-128")) for version in ("Vela 4", "Vela 5"))
    new.timings[2].microseconds, new.timings[1].microseconds = 90, 4
    page = visit(render_diff(opmap.diff(old, new)))
    assert "Old kws, Vela 4 for ethos-u55-128" in page.inner_text("#title")
    assert "New kws, Vela 5 for ethos-u55-128" in page.inner_text("#title")
    assert "200.0 us → 254.0 us (+27%)" in page.inner_text("#totals")
    slower, faster = rows(page, "growth", ".change")
    assert slower.endswith("+60.0 us 30.0 us → 90.0 us")
    assert faster.endswith("\N{MINUS SIGN}6.0 us 10.0 us → 4.0 us")
    page.keyboard.press("ArrowDown")
    assert begin(chosen(page, "both"), "ethos-u %3:", "ethos-u %4:")
    chip(page, "faster").click()
    assert begin(rows(page, "both"), "host %2:", "ethos-u %3:", "ethos-u %4:")  # the filter keeps the choice
