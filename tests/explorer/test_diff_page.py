"""A diff's page, used in a browser."""

import pytest
from msgspec.structs import replace

import opmap
from opmap.graph import Placement
from opmap.render.html import render_diff
from opmap.reports.model import Build, Estimate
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

TALL = {"width": 1440, "height": 2000}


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
    page = visit((tmp_path / "diff.html").read_text(encoding="utf-8"), viewport=TALL)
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
    assert begin(chosen(page, "both"), "ethos-u %3", "ethos-u %4")
    chip(page, "faster").click()
    assert begin(rows(page, "both"), "host %2", "ethos-u %3", "ethos-u %4")  # the filter keeps the choice


def two_chips():
    """Every operator takes half as many cycles again, at twice the clock; one takes five times as many."""
    builds = []
    for megahertz, cycles in ((500, [1000] * 12), (1000, [1500] * 3 + [5000] + [1500] * 8)):
        report = replace(profiled(), timings=[], runs=None)
        for operator, figure in zip(report.operators, cycles, strict=True):
            operator.cycles = figure if operator.status == "offloaded" else None
        total = sum(operator.cycles or 0 for operator in report.operators)
        builds.append(replace(report, estimate=Estimate(total, total / megahertz)))
    return builds


def as_in_terminal(text):
    return " ".join(text.replace("→", "->").replace("\N{MINUS SIGN}", "-").split())


def test_two_chips_are_ranked_and_coloured_by_time(visit):
    page = visit(render_diff(opmap.diff(*two_chips())))
    assert "clock: 500 MHz → 1,000 MHz" in page.inner_text("#title")
    assert page.locator("#totals dd").evaluate_all("all => all.map((each) => each.className)") == ["shrank", "same"]
    assert (chip(page, "slower").inner_text(), chip(page, "faster").inner_text()) == ("slower1", "faster7")


def test_the_figures_are_the_terminals(visit):
    page = visit(render_diff(opmap.diff(*two_chips(), by="layer")), viewport=TALL)
    plain, by_layer = (
        [" ".join(line.split()) for line in str(opmap.diff(*two_chips(), by=by)).splitlines()] for by in (None, "layer")
    )
    assert as_in_terminal(page.inner_text("h1")) == plain[0]
    layers = [as_in_terminal(text.lstrip("▾▸")) for text in rows(page, "stages")]
    table = by_layer[by_layer.index("Layer Change Estimated time On the host") + 1 :]
    assert len(table) > 10
    assert begin(table, *layers)
    for text in rows(page, "growth", ".change")[:6]:
        op, number, layer, change, unit, *figures = as_in_terminal(text).split()
        assert " ".join([change, unit, *figures, op, number, "#", layer]) in plain


def test_a_layer_opens_closes_and_is_in_the_address(visit):
    page = visit(render_diff(opmap.diff(*two_chips())), "#layer=net/block_1/mix")
    assert begin(chosen(page, "both"), "ethos-u %3", "ethos-u %4")
    assert "4.0 us → 6.5 us +2.5 us" in details(page)
    row(page, "stages", "block_0").click()
    assert address(page) == "#layer=net%2Fblock_0"
    for key, is_open in (("ArrowLeft", "false"), ("ArrowRight", "true")):
        page.keyboard.press(key)
        assert row(page, "stages", "block_0").get_attribute("aria-expanded") == is_open


def test_a_fused_kernel_names_its_layer_and_a_long_name_keeps_its_end(visit):
    old, new = profiled(), profiled()
    new.timings[0].microseconds = 90
    for operator in (*old.operators, *new.operators):
        operator.name = f"{'model/' * 20}{operator.name}"
    new.operators[2].attrs = {"axis": "1"}
    page = visit(render_diff(opmap.diff(old, new)))
    assert "net/block_0/mix +60.0 us 30.0 us → 90.0 us" in rows(page, "growth", ".change")[0]
    for pane in ("changes", "growth"):
        name = page.locator(f"#{pane} .tail bdi").first
        text, box = name.bounding_box(), page.locator(f"#{pane}").bounding_box()
        assert text["x"] < box["x"] < text["x"] + text["width"] <= box["x"] + box["width"]


def test_builds_from_dumps_are_named_by_their_files(visit, earlier, doorbell, tmp_path):
    for name, report in (("main", earlier), ("branch", doorbell)):
        (tmp_path / name).mkdir()
        opmap.save(report, tmp_path / name / "model.json")
    page = visit(render_diff(opmap.diff(tmp_path / "main/model.json", tmp_path / "branch/model.json")))
    assert page.locator("#title p").all_inner_texts() == ["Old main/model.json", "New branch/model.json"]


def test_a_target_of_the_old_build_alone_links_to_what_left_it(visit, earlier, doorbell):
    page = visit(render_diff(opmap.diff(doorbell, earlier)))
    page.locator("#figures a", has_text="cmsis-nn").click()
    assert len(rows(page, "changes")) == 4


def test_an_unknown_filter_gives_a_notice_and_a_narrow_page_fits(visit):
    page = visit(render_diff(opmap.diff(*two_chips())), "#only=gpu", viewport={"width": 320, "height": 640})
    assert page.inner_text("#notice") == "This page has no only=gpu."
    for view in ("Cost", "Layers", "Both builds"):
        page.get_by_role("button", name=view).click()
        assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert rows(page, "both")
